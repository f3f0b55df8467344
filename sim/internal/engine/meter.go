package engine

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Meter makes a run an experiment: its timings are the scenario's and no seed's, its
// clients take the lock again and again, and it ends once enough has been measured.
type Meter struct {
	// The run lasts for Window or, if that is zero, until it has measured Holds holds.
	Window time.Duration
	Holds  int
	// Spares is how many of the scenario's clients start only as others crash.
	Spares int

	Readings
	run *Run
	// warmUp counts the holds that have yet to come before measuring begins.
	warmUp, started int
	asked           map[callOf]time.Duration
	wanted          map[callOf]time.Duration
	// released are the times of the releases that no hold has followed.
	released []time.Duration
	leader   ensemble.ID
	// deposed is when the leader was lost, or 0 while it has not been.
	deposed time.Duration
}

// callOf names a call or an acquire by its client and its number.
type callOf struct{ client, number int }

// Readings are what a Meter has measured.
type Readings struct {
	Write, Read, Acquire, HandOver, Failover []time.Duration
	// Starts has the time of each hold, the last of the warm-up first.
	Starts []time.Duration
	// Messages leaves out pings, and WakeUps counts the watch events that reached clients.
	Messages, WakeUps int64
}

// attach hooks the meter into a run that is about to begin, and returns how many clients start.
func (m *Meter) attach(r *Run) (clients int) {
	clients = r.Config.Clients - m.Spares
	for id := clients + 1; id <= r.Config.Clients; id++ {
		r.hosts[id-1] = Host{run: r, ID: id}
	}
	r.servers, r.Net.Tap = metered{r.servers, m}, m.tap
	m.run, m.Readings, m.warmUp, m.started = r, Readings{}, clients*r.Config.Threads, clients
	m.asked, m.wanted, m.released = map[callOf]time.Duration{}, map[callOf]time.Duration{}, nil
	m.leader, m.deposed = r.servers.Leading(), 0
	if m.Window > 0 {
		r.Loop.After(m.Window, func() { r.over, r.cutShort = true, true })
	}
	return clients
}

func (m *Meter) measuring() bool { return m.warmUp == 0 && !m.run.over }

func (m *Meter) submitted(id int, call *client.Call) {
	m.asked[callOf{id, call.Caller.Call}] = m.run.Now()
}

func (m *Meter) fed(h *Host, in client.Input) {
	p := h.Process()
	if in.Kind == client.Notified && m.measuring() {
		m.WakeUps++
	}
	if in.Kind != client.Replied || p == nil {
		return
	}
	key, call := callOf{h.ID, in.ID}, p.Call(in.ID)
	took := m.run.Now() - m.asked[key]
	delete(m.asked, key)
	switch {
	case call == nil || in.Reply == nil || !m.measuring() || call.Op == znode.Sync:
	case call.Op.IsWrite():
		m.Write = append(m.Write, took)
	default:
		m.Read = append(m.Read, took)
	}
}

func (m *Meter) marked(id int, mark *workload.Mark) {
	switch key, now := (callOf{id, mark.Task}), m.run.Now(); {
	case mark.Reentry || m.run.over:
	case mark.Kind == workload.Acquiring:
		m.wanted[key] = now
	case mark.Kind == workload.Releasing:
		m.released = append(m.released, now)
	case mark.Kind == workload.Acquired:
		m.held(m.wanted[key], now)
		delete(m.wanted, key)
	}
}

func (m *Meter) held(asked, now time.Duration) {
	r := m.run
	// Only a client that was waiting is handed anything, and a release frees one permit.
	m.released = m.released[max(len(m.released)-max(r.Config.Recipe(1).Permits, 1), 0):]
	if len(m.released) > 0 {
		if asked < m.released[0] && m.measuring() {
			m.HandOver = append(m.HandOver, now-m.released[0])
		}
		m.released = slices.Delete(m.released, 0, 1)
	}
	if m.measuring() {
		m.Acquire = append(m.Acquire, now-asked)
	} else {
		m.warmUp--
		if m.warmUp > 0 {
			return
		}
	}
	m.Starts = append(m.Starts, now)
	if m.Window == 0 && len(m.Acquire) >= m.Holds {
		r.over, r.cutShort = true, true
	}
}

func (m *Meter) tap(from, to *ensemble.Node, message *ensemble.Message) {
	m.run.tap(from, to, message)
	if m.measuring() && !message.IsHeartbeat() {
		m.Messages++
	}
}

// replace starts a spare client.
func (m *Meter) replace() {
	if r := m.run; m.started < r.Config.Clients {
		m.started++
		id := m.started
		r.Loop.After(0, func() { r.hosts[id-1].start(r, id) })
	}
}

// rewired notes when a fault has killed the leader or cut it off from a majority, and when that is undone in time.
func (m *Meter) rewired() {
	r, reach := m.run, 0
	if m.leader == 0 {
		return
	}
	leader := r.servers.Node(m.leader)
	for id := ensemble.ID(1); int(id) <= r.servers.Size(); id++ {
		node := r.servers.Node(id)
		if r.servers.Role(id) != ensemble.Down && !r.Net.Refuses(leader, node) && !r.Net.Holds(leader, node) && !r.Net.Holds(node, leader) {
			reach++
		}
	}
	switch {
	case reach <= r.servers.Size()/2 || r.servers.Role(m.leader) == ensemble.Down:
		if m.deposed == 0 {
			m.deposed = r.Now()
		}
	case r.servers.Leading() == m.leader:
		m.deposed = 0
	}
}

func (m *Meter) elected(leader ensemble.ID) {
	if m.deposed != 0 && !m.run.over {
		m.Failover = append(m.Failover, m.run.Now()-m.deposed)
	}
	m.leader, m.deposed = leader, 0
}

// metered is Servers whose faults a meter hears of.
type metered struct {
	Servers
	meter *Meter
}

func (s metered) Rewired() {
	s.Servers.Rewired()
	s.meter.rewired()
}
