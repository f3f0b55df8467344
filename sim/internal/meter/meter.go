// Package meter measures a steady run's latencies and throughput from its events, and ends the run once it has enough.
package meter

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// overtime is how many times its length a run may last, while it waits for a client that has not had its turn.
const overtime = 10

// Meter measures one run.
type Meter struct {
	length   scenario.Measurement
	readings scenario.Readings
	run      *engine.Run
	// warmUp counts the holds that have yet to come before measuring begins.
	warmUp int
	// clients has those that have started, and unmeasured counts the latencies that have no acquire yet.
	clients    []client
	unmeasured int
	// sent and asked have the times at which the open calls and acquires began.
	sent, asked map[numbered]time.Duration
	// released are the times of the releases that no hold has followed.
	released []time.Duration
	leader   ensemble.ID
	// leaderLost is when the leader was lost, or 0 while it has not been.
	leaderLost time.Duration
}

type client struct {
	*scenario.Latencies
	hasHeld bool
}

// numbered names a call or an acquire by its client and its number.
type numbered struct{ client, number int }

// Attach makes the next play of r a steady one, and measures it.
func Attach(r *engine.Run, length scenario.Measurement) *Meter {
	m := &Meter{length: length, run: r, sent: map[numbered]time.Duration{}, asked: map[numbered]time.Duration{}}
	r.Steady, r.Spares, r.Subscriber = true, length.Spares, m
	return m
}

// Readings are what has been measured, with the verdict of the run's report.
func (m *Meter) Readings(report *engine.Report) scenario.Readings {
	readings := m.readings
	if readings.LongestStaleOverlap = report.LongestStaleOverlap; report.Violation != nil {
		readings.Failed = report.Violation.Property
	}
	if m.warmUp == 0 {
		readings.Messages += report.Coverage.Messages - report.Coverage.Pings
	}
	return readings
}

// Observe implements event.Subscriber.
func (m *Meter) Observe(e *event.Event) {
	if m.run.Over() || e.Acquire.Reentry || e.Client > len(m.clients) { // the last is the newcomer of a quiet phase
		return
	}
	switch acquire := (numbered{e.Client, e.Acquire.ID}); e.Kind {
	case event.RunStarted:
		m.begin(ensemble.ID(e.Server))
	case event.Sent:
		m.sent[numbered{e.Client, e.Call.Caller.Call}] = e.Time
	case event.Replied:
		m.replied(e)
	case event.Notified:
		if m.warmUp == 0 {
			m.readings.WakeUps++
		}
	case event.Acquiring:
		m.asked[acquire] = e.Time
	case event.Releasing:
		m.released = append(m.released, e.Time)
	case event.Acquired:
		m.held(&m.clients[e.Client-1], m.asked[acquire], e.Time)
		delete(m.asked, acquire)
	case event.Crashed:
		m.replace(e.Client)
	case event.Rewired:
		m.checkLeader(e.Time)
	case event.Elected:
		if m.leaderLost != 0 {
			m.readings.Failover = append(m.readings.Failover, e.Time-m.leaderLost)
		}
		m.leader, m.leaderLost = ensemble.ID(e.Server), 0
	}
}

func (m *Meter) begin(leader ensemble.ID) {
	r := m.run
	starters := r.Config.Clients - m.length.Spares
	m.leader, m.warmUp, m.unmeasured = leader, starters*r.Config.Threads, starters
	m.readings.Leader, m.readings.Clients = int(leader), make([]scenario.Latencies, starters)
	for i := range starters {
		m.clients = append(m.clients, client{Latencies: &m.readings.Clients[i]})
	}
	if m.length.Window > 0 {
		r.Loop.After(m.length.Window, r.CutShort)
	}
}

func (m *Meter) replied(e *event.Event) {
	call := numbered{e.Client, e.Call.Caller.Call}
	took := e.Time - m.sent[call]
	delete(m.sent, call)
	switch c := m.clients[e.Client-1]; {
	case e.Reply == nil || m.warmUp > 0 || e.Call.Op == znode.Sync:
	case e.Call.Op.IsWrite():
		c.Write = append(c.Write, took)
	default:
		c.Read = append(c.Read, took)
	}
}

func (m *Meter) held(c *client, asked, now time.Duration) {
	r, readings := m.run, &m.readings
	// Only a client that was waiting is handed anything, and a release frees one permit.
	m.released = m.released[max(len(m.released)-judge.Permits(r.Config.Recipe(1)), 0):]
	if len(m.released) > 0 {
		if asked < m.released[0] && m.warmUp == 0 {
			c.HandOver = append(c.HandOver, now-m.released[0])
		}
		m.released = slices.Delete(m.released, 0, 1)
	}
	if m.warmUp == 0 && c.hasHeld { // the first acquire also waits for the session
		if c.Acquire = append(c.Acquire, now-asked); len(c.Acquire) == 1 {
			m.unmeasured--
		}
	}
	c.hasHeld = true
	if m.warmUp > 0 {
		if m.warmUp--; m.warmUp > 0 {
			return
		}
		readings.Messages = r.Pings - r.Messages // those of the warm-up do not count
	}
	readings.Starts = append(readings.Starts, now)
	holds, wanted := len(readings.Starts)-1, m.length.Holds
	if m.unmeasured > 0 {
		wanted *= overtime
	}
	if m.length.Window == 0 && holds >= wanted {
		r.CutShort()
	}
}

// replace starts a spare in place of a client that has crashed.
func (m *Meter) replace(crashed int) {
	if r := m.run; len(m.clients) < r.Config.Clients {
		m.clients = append(m.clients, client{Latencies: m.clients[crashed-1].Latencies})
		id := len(m.clients)
		r.Loop.After(0, func() { r.StartClient(id) })
	}
}

// checkLeader notes when a fault has killed the leader or cut it off from a majority, and when that is undone before an election.
func (m *Meter) checkLeader(now time.Duration) {
	if m.leader == 0 {
		return
	}
	servers, net, reached := m.run.Servers, &m.run.Net, 0
	leader := servers.Node(m.leader)
	for id := ensemble.ID(1); int(id) <= servers.Voters(); id++ {
		if node := servers.Node(id); servers.Role(id) != ensemble.Down && !net.Refuses(leader, node) && !net.Holds(leader, node) && !net.Holds(node, leader) {
			reached++
		}
	}
	switch {
	case reached <= servers.Voters()/2 || servers.Role(m.leader) == ensemble.Down:
		m.leaderLost = cmp.Or(m.leaderLost, now)
	case servers.Leading() == m.leader:
		m.leaderLost = 0
	}
}
