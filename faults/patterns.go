package faults

import (
	"slices"
	"time"
)

// motif is a few faults that together open a window in which locks are known to go
// wrong, and which faults that are drawn one by one open too seldom.
type motif struct {
	needs []Kind
	draw  func(d drawer, victim int) Plan
}

var motifs = []motif{
	{[]Kind{SlowDisk, Drop, Delay}, lateWrite},
	{[]Kind{SlowDisk, Drop, Delay}, lateWrite}, // the narrowest
	{[]Kind{CrashServer}, outlivedSession},
	{[]Kind{Expire, Drop, Delay}, swappedSession},
}

// motif returns nil if the one that it picks needs a kind that is not allowed.
func (d drawer) motif(allowed []Kind) Plan {
	m := pick(d, motifs...)
	if slices.ContainsFunc(m.needs, func(k Kind) bool { return !slices.Contains(allowed, k) }) {
		return nil
	}
	return m.draw(d, d.client())
}

// lateWrite has a write commit only after its client has lost the connection, come back, and looked for it.
func lateWrite(d drawer, victim int) Plan {
	step := d.step(victim, pick(d, Create, Delete, Delete, pick(d, SetData, Multi, Create)), Before)
	late := d.between(100*time.Millisecond, min(d.shape.Session*2/3, 4*time.Second)) + time.Millisecond
	arrived := d.between(time.Millisecond, 40*time.Millisecond)
	plan := Plan{
		{Kind: SlowDisk, Servers: Servers{AllServers}, Step: step, For: arrived, By: late},
		{Kind: Drop, Client: victim, Step: step, At: arrived},
	}
	if d.chance(75) { // what it then does about it comes after the write, and after a rival's answer to that
		plan = append(plan, Fault{Kind: Delay, Client: victim, Step: step, At: arrived, For: 2 * late, By: d.between(late/10, late/3) + time.Millisecond})
	}
	return plan
}

// outlivedSession takes the quorum away for so long that a client gives up its session, which the next leader renews.
func outlivedSession(d drawer, victim int) Plan {
	step := d.step(victim, pick(d, Create, Create, Watch), Committed)
	length := d.between(d.shape.Session, 2*d.shape.Session)
	return Plan{{Kind: CrashServer, Servers: Servers{pick(d, Majority, AllServers)}, Step: step, For: length}}
}

// swappedSession ends a session between a check and the call that relies on it, and gives a rival time to act.
func swappedSession(d drawer, victim int) Plan {
	step := d.step(victim, pick(d, Exists, Get, Children, Create), Replied)
	by := d.between(time.Millisecond, 100*time.Millisecond)
	return Plan{
		{Kind: Expire, Client: victim, Step: step},
		{Kind: Drop, Client: victim, Step: step},
		{Kind: Delay, Client: victim, Step: step, For: 10 * by, By: by},
	}
}
