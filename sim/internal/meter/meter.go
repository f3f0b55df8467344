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

// Meter measures one run.
type Meter struct {
	length   scenario.Measurement
	readings scenario.Readings
	run      *engine.Run
	// warmUp counts the holds that have yet to come before measuring begins, and started the clients.
	warmUp, started int
	// sent and asked have the times at which the open calls and acquires began.
	sent, asked map[numbered]time.Duration
	// released are the times of the releases that no hold has followed.
	released []time.Duration
	leader   ensemble.ID
	// leaderLost is when the leader was lost, or 0 while it has not been.
	leaderLost time.Duration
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
	if m.run.Over() || e.Acquire.Reentry {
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
		m.held(m.asked[acquire], e.Time)
		delete(m.asked, acquire)
	case event.Crashed:
		m.startSpare()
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
	m.leader, m.started = leader, r.Config.Clients-m.length.Spares
	m.warmUp = m.started * r.Config.Threads
	if m.length.Window > 0 {
		r.Loop.After(m.length.Window, r.CutShort)
	}
}

func (m *Meter) replied(e *event.Event) {
	call := numbered{e.Client, e.Call.Caller.Call}
	took := e.Time - m.sent[call]
	delete(m.sent, call)
	switch {
	case e.Reply == nil || m.warmUp > 0 || e.Call.Op == znode.Sync:
	case e.Call.Op.IsWrite():
		m.readings.Write = append(m.readings.Write, took)
	default:
		m.readings.Read = append(m.readings.Read, took)
	}
}

func (m *Meter) held(asked, now time.Duration) {
	r, readings := m.run, &m.readings
	// Only a client that was waiting is handed anything, and a release frees one permit.
	m.released = m.released[max(len(m.released)-judge.Permits(r.Config.Recipe(1)), 0):]
	if len(m.released) > 0 {
		if asked < m.released[0] && m.warmUp == 0 {
			readings.HandOver = append(readings.HandOver, now-m.released[0])
		}
		m.released = slices.Delete(m.released, 0, 1)
	}
	if m.warmUp == 0 {
		readings.Acquire = append(readings.Acquire, now-asked)
	} else if m.warmUp--; m.warmUp > 0 {
		return
	} else {
		readings.Messages = r.Pings - r.Messages // those of the warm-up do not count
	}
	readings.Starts = append(readings.Starts, now)
	if m.length.Window == 0 && len(readings.Acquire) >= m.length.Holds {
		r.CutShort()
	}
}

func (m *Meter) startSpare() {
	if r := m.run; m.started < r.Config.Clients {
		m.started++
		id := m.started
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
