package faults

import (
	"slices"
	"time"
)

// A pattern is a few faults that together create a situation in which locks are known to go wrong. Faults that are drawn one by one
// create it too seldom.
type pattern struct {
	needs []Kind
	draw  func(d generator, victim int) Plan
}

var patterns = []pattern{
	{[]Kind{SlowDisk, Drop, Delay}, lateWrite},
	{[]Kind{SlowDisk, Drop, Delay}, lateWrite}, // listed twice, because its window is the narrowest
	{[]Kind{CrashServer}, outlivedSession},
	{[]Kind{Outage}, cutOffHolder},
	{[]Kind{Expire, Drop, Delay}, swappedSession},
}

// pattern draws the faults of a random pattern. It returns nil if that pattern needs a kind that is not allowed.
func (d generator) pattern(allowed []Kind) Plan {
	m := pick(d, patterns...)
	if slices.ContainsFunc(m.needs, func(k Kind) bool { return !slices.Contains(allowed, k) }) {
		return nil
	}
	return m.draw(d, d.client())
}

// lateWrite makes a write commit only after its client has lost the connection, reconnected and looked for the result.
func lateWrite(d generator, victim int) Plan {
	step := d.step(victim, pick(d, Create, Delete, Delete, pick(d, SetData, Multi, Create)), Before)
	late := d.between(100*time.Millisecond, min(d.shape.Session*2/3, 4*time.Second)) + time.Millisecond
	arrived := d.between(time.Millisecond, 40*time.Millisecond)
	plan := Plan{
		{Kind: SlowDisk, Servers: Servers{AllServers}, Step: step, For: arrived, By: late},
		{Kind: Drop, Client: victim, Step: step, At: arrived},
	}
	if d.chance(75) { // delay the client, so that its next call lands after the write and after a rival's reaction to it
		plan = append(plan, Fault{Kind: Delay, Client: victim, Step: step, At: arrived, For: 2 * late, By: d.between(late/10, late/3) + time.Millisecond})
	}
	return plan
}

// outlivedSession takes the quorum away for so long that a client gives up its session, which the next leader renews.
func outlivedSession(d generator, victim int) Plan {
	step := d.step(victim, pick(d, Create, Create, Watch), Committed)
	length := d.between(d.shape.Session, 2*d.shape.Session)
	return Plan{{Kind: CrashServer, Servers: Servers{pick(d, Majority, AllServers)}, Step: step, For: length}}
}

// cutOffHolder keeps a holder from the servers until its session has ended, so that only its lost signal can stop it in time.
func cutOffHolder(d generator, victim int) Plan {
	length := d.between(d.shape.Session*3/2, d.shape.Session*5/2)
	return Plan{{Kind: Outage, Client: victim, Step: d.step(victim, Hold, Replied), For: length, Silent: d.chance(50)}}
}

// swappedSession ends a session between a check and the call that relies on it, and gives a rival time to act.
func swappedSession(d generator, victim int) Plan {
	step := d.step(victim, pick(d, Exists, Get, Children, Create), Replied)
	by := d.between(time.Millisecond, 100*time.Millisecond)
	return Plan{
		{Kind: Expire, Client: victim, Step: step},
		{Kind: Drop, Client: victim, Step: step},
		{Kind: Delay, Client: victim, Step: step, For: 10 * by, By: by},
	}
}
