package engine

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/network"
)

// World is a simulated network with an ensemble on it, and the faults that strike them.
// A Run adds clients that play a workload. Package service adds whichever clients connect.
type World struct {
	Loop   loop.Loop
	Net    ensemble.Network
	Events *event.Stream
	// Servers are the simulated ones, unless the caller has brought its own.
	Servers Servers
	Clients Clients
	// OnRoleChange, if set, is called when a simulated server's role has changed.
	OnRoleChange func(*ensemble.Server)
	// Messages counts those that the network has delivered, and Pings the heartbeats among them.
	Messages, Pings int64
	Trace           []trace.Line
	injector

	ensemble ensemble.Ensemble
	// origin is the loop's time when the ensemble had booted. It is 0 until then.
	origin   time.Duration
	digest   digest
	tracing  bool
	scenario *scenario.Scenario
	// Each txn holds on to a version of the tree, so all but the newest keptTxns are dropped whenever commits reaches that number.
	keptTxns, commits int
}

// Reset empties the network, on a loop that has been reset. With tracing, every message goes into the Trace.
func (w *World) Reset(s *scenario.Scenario, latency scenario.Latency, tracing bool) {
	w.origin, w.Messages, w.Pings, w.digest, w.tracing, w.Trace = 0, 0, 0, 0, tracing, nil
	w.injector = injector{world: w, armed: w.armed[:0]}
	w.Net.Reset(&w.Loop, latency.Delay, latency.Jitter)
	w.Net.Tap = w.count
	if tracing {
		w.Net.Tap = w.countAndTrace
	}
	w.scenario = s
	w.charge(s)
}

// Now implements event.Clock.
func (w *World) Now() time.Duration { return w.Loop.Now() - w.origin }

// charge gives the network the costs that a scenario has beyond its delay.
func (w *World) charge(s *scenario.Scenario) {
	if s.Sites.Len() > 1 || s.CPU.Delay > 0 || s.Bandwidth > 0 {
		w.Net.Costs = &network.Costs[ensemble.Message]{
			Across: distances(&s.Sites), Work: spanOf(s.CPU), Megabits: s.Bandwidth, Size: (*ensemble.Message).Size,
		}
	}
}

// EnsembleConfig has a scenario's settings for the servers, with these timings for the disks and the sweep of containers.
func EnsembleConfig(s *scenario.Scenario, disk scenario.Latency, containerSweep time.Duration) ensemble.Config {
	return ensemble.Config{
		Servers: s.Servers, Observers: s.Observers, Tick: s.Timing.Tick, InitLimit: s.Timing.InitLimit, SyncLimit: s.Timing.SyncLimit,
		MinSession: s.Timing.MinSession, MaxSession: s.Timing.MaxSession, AllowsTTL: s.TTLNodes,
		FirstSequence: s.FirstSequence, FirstZxid: znode.Zxid(s.FirstZxid), ContainerSweep: containerSweep, Fsync: disk.Delay, FsyncJitter: disk.Jitter,
	}
}

// Boot starts the simulated servers, and waits for them to elect a leader.
func (w *World) Boot(config ensemble.Config, keptTxns int) *ensemble.Ensemble {
	w.keptTxns, w.commits, w.Servers = keptTxns, 0, simulated{&w.ensemble}
	w.ensemble.Reset(config, &w.Net, w)
	for id := 1; id <= w.ensemble.Size(); id++ {
		node := w.Servers.Node(ensemble.ID(id))
		node.Server, node.Site = true, w.scenario.SiteOfServer(id)
	}
	w.ensemble.Boot()
	w.origin = w.Loop.Now()
	for i := range w.Trace {
		w.Trace[i].Time -= w.origin
	}
	return &w.ensemble
}

// Timing is that of the servers.
func (w *World) Timing() scenario.Timing { return w.scenario.Timing }

// ServerState is what a server would say of itself. Of a real one, only the first two fields are known.
type ServerState struct {
	Role              ensemble.Role
	Serving           bool
	Zxid              znode.Zxid
	Nodes, Ephemerals int
}

// StateOf describes a server.
func (w *World) StateOf(id ensemble.ID) ServerState {
	role := w.Servers.Role(id)
	if _, isSimulated := w.Servers.(simulated); !isSimulated {
		return ServerState{Role: role, Serving: role != ensemble.Down && role != ensemble.Looking}
	}
	s := w.ensemble.Server(id)
	if !s.Serving() {
		return ServerState{Role: role}
	}
	return ServerState{Role: role, Serving: true, Zxid: s.Zxid(), Nodes: s.Tree().Size(), Ephemerals: len(s.Tree().Ephemerals(znode.AnySession))}
}

// Breach is the first of the ensemble's own invariants that broke, or nil.
func (w *World) Breach() error { return broken(w.ensemble.Breach()) }

// Committed implements ensemble.Observer.
func (w *World) Committed(txn *ensemble.Txn) {
	if w.commits++; w.commits == w.keptTxns {
		w.Loop.After(0, func() {
			w.commits = 0
			w.ensemble.Compact(w.keptTxns)
		})
	}
	e := w.Events.Begin(event.Committed, txn.Call.Caller.Client)
	e.Call, e.Server, e.Changes = txn.Call, int(txn.Origin), txn.Changes
	w.Events.Publish()
	w.Reach(txn.Call, faults.Committed)
}

// Served implements ensemble.Observer.
func (w *World) Served(call *znode.Call, server ensemble.ID) {
	if w.Events.Wants(event.Served) {
		w.Events.Emit(event.Event{Kind: event.Served, Client: call.Caller.Client, Call: call, Server: int(server)})
	}
	w.Reach(call, faults.Committed)
}

// Changed implements ensemble.Observer.
func (w *World) Changed(s *ensemble.Server) {
	if w.tracing {
		w.AddLine(s.ID().String(), s.String())
	}
	switch {
	case w.origin == 0:
	case !s.Serving():
		w.Events.Emit(event.Event{Kind: event.SteppedDown, Server: int(s.ID())})
	case s.Role() == ensemble.Leading:
		w.Elected(s.ID(), s.Epoch())
	}
	if w.OnRoleChange != nil {
		w.OnRoleChange(s)
	}
}

// Elected tells of a new leader.
func (w *World) Elected(leader ensemble.ID, epoch uint32) {
	e := event.Event{Kind: event.Elected, Server: int(leader), Value: int64(epoch)}
	if w.Events.Narrated {
		e.Text = fmt.Sprintf("%v is elected leader of epoch %d", leader, epoch)
	}
	w.Events.Emit(e)
}

// Count fills in what the network has carried.
func (w *World) Count(c *scenario.Coverage) {
	c.Messages, c.Pings, c.Digest = w.Messages, w.Pings, uint64(w.digest)
}

func (w *World) count(_, _ *ensemble.Node, m *ensemble.Message) {
	w.Messages++
	if m.IsHeartbeat() {
		w.Pings++
	}
	w.digest.add(uint64(w.Loop.Now())<<8 ^ uint64(m.Kind) ^ uint64(m.Zxid)<<20)
}

func (w *World) countAndTrace(from, to *ensemble.Node, m *ensemble.Message) {
	w.count(from, to, m)
	w.AddLine(from.Name+"->"+to.Name, m.String())
}

// AddLine adds a line to the Trace.
func (w *World) AddLine(who, text string) {
	w.Trace = append(w.Trace, trace.Line{Time: w.Now(), Who: who, Text: text})
}

// broken is the error for a breach of the ensemble's own invariants, unless that is nil.
func broken(breach error) error {
	if breach == nil {
		return nil
	}
	return fmt.Errorf("the simulated ensemble broke its own rules: %w", breach)
}
