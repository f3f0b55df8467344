// Package service is a simulated ensemble that serves whoever connects, for as long as its loop runs.
package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/remote"
)

// Service is an engine.World whose clients come from outside. Its Trace has each fault, election,
// session and refusal, for the caller to take.
type Service struct {
	engine.World
	// OnPower, if set, is told when a server's port stops or starts taking connections.
	OnPower func(server ensemble.ID, listening bool)

	scenario scenario.Scenario
	ensemble *ensemble.Ensemble
	draws    choice.Stream
	// byNumber has the live sessions. bySession also has those that have ended under a fault, until it heals.
	byNumber  map[int]*client
	bySession map[znode.SessionID]*client
	opened    int
	// directory is the last one in which a sequential node was made.
	directory string
	traffic   []remote.Traffic // by server, from 1
	// forgotten counts the faults that have struck, and that the world no longer lists.
	forgotten scenario.Coverage
}

// New boots the servers of a normalized scenario in virtual time, and arms
// its faults. Network and disk cost nothing unless the scenario says so.
func New(config scenario.Scenario, tracing bool) *Service {
	const keptTxns = 100 // few, since its trees may be large
	source := &choice.Source{Seed: config.Seed}
	s := &Service{
		scenario: config, draws: source.Stream(1),
		byNumber: map[int]*client{}, bySession: map[znode.SessionID]*client{}, traffic: make([]remote.Traffic, config.Members()+1),
	}
	s.Events, s.Clients, s.OnRoleChange = &event.Stream{}, s, s.roleChanged
	s.Events.Reset(s, true)
	s.Events.Subscribe(s)
	s.Loop.Reset(source.Stream(0))
	s.Reset(&config, config.Network, tracing)
	s.ensemble = s.Boot(engine.EnsembleConfig(&config, config.Disk, cmp.Or(config.Timing.ContainerSweep, time.Minute)), keptTxns)
	s.ensemble.SetDate(time.Now())
	s.Inject(config.Plan)
	if len(config.Faults.Kinds()) > 0 {
		s.rest(0)
	}
	return s
}

// Inject arms a normalized plan, whose times and steps count from now.
func (s *Service) Inject(plan faults.Plan) []*engine.ArmedFault {
	engine.CountStruck(&s.forgotten, s.Forget())
	return s.Arm(plan)
}

// Struck counts the faults that have taken effect.
func (s *Service) Struck() map[faults.Kind]int64 {
	var all scenario.Coverage
	all.Add(&s.forgotten)
	engine.CountStruck(&all, s.Armed())
	return all.Struck
}

// Observe implements event.Subscriber.
func (s *Service) Observe(e *event.Event) {
	switch e.Kind {
	case event.Struck:
		if c := s.byNumber[e.Fault.Client]; c != nil {
			c.healed = max(c.healed, s.Loop.Now()+e.Fault.For)
		}
		s.AddLine(trace.Fault, e.Text)
	case event.Healed:
		s.AddLine(trace.Fault, e.Text)
	case event.Elected:
		s.AddLine(ensemble.ID(e.Server).String(), fmt.Sprintf("is elected leader of epoch %d", e.Value))
	case event.Committed:
		s.committed(e.Call)
	default:
	}
}

func (s *Service) committed(call *znode.Call) {
	switch {
	case call.Reply.Err != znode.OK:
	case call.Op == znode.CloseSession:
		s.logEnd(call)
		s.forget(call.Session)
	case call.Op == znode.Create && call.Session == 0:
		s.AddLine(trace.Fault, "someone else creates "+call.Path)
	case call.Unguarded().Op == znode.Create && call.Unguarded().Sequential():
		s.directory, _ = znode.Split(call.Unguarded().Path)
	case call.Op == znode.SetCounter:
		s.AddLine(trace.Fault, call.Path+" is about to run out of sequence numbers")
	case call.Op == znode.Delete && call.Session == 0:
		s.AddLine(trace.Fault, "someone else deletes "+call.Path)
	}
}

func (s *Service) roleChanged(server *ensemble.Server) {
	if s.OnPower != nil {
		// A machine that has lost power refuses nothing: what is sent to it goes unanswered.
		s.OnPower(server.ID(), server.Role() != ensemble.Down || s.Net.Holds(&ensemble.Node{}, &server.Node))
	}
}

// A service that draws faults has bursts, each one plan as a seed would draw it, with rests between them.

// rest starts the next burst once the clients have had a leader for a tick or two, and as long again as the last burst took.
func (s *Service) rest(burst time.Duration) {
	tick := s.scenario.Timing.Tick
	s.Loop.After(burst+tick+s.Loop.Within(tick), s.burst)
}

func (s *Service) burst() {
	began, tick := s.Loop.Now(), s.scenario.Timing.Tick
	armed := s.Inject(s.drawPlan())
	// Nothing says that real clients will ever take a step, so a fault waits only a tick for its own.
	var await func()
	await = func() {
		over := true
		for _, f := range armed {
			s.Trigger(f)
			over = over && f.Over()
		}
		if over && s.ensemble.Leader() != nil {
			s.rest(s.Loop.Now() - began - tick)
		} else {
			s.Loop.After(tick/4, await)
		}
	}
	s.Loop.After(tick, await)
}

// drawPlan draws faults for the clients that have a session now.
func (s *Service) drawPlan() faults.Plan {
	timing := s.scenario.Timing
	present := slices.Sorted(maps.Keys(s.byNumber))
	session := timing.Session
	if len(present) == 0 {
		present = []int{s.opened + 1}
	} else {
		session = cmp.Or(session, s.byNumber[present[s.draws.Int64N(int64(len(present)))]].Timeout)
	}
	plan := faults.Draw(&s.draws, s.scenario.Faults.Kinds(), faults.Shape{
		Servers: s.scenario.Members(), Sites: s.scenario.Sites.Len(), Clients: len(present), Rounds: 2,
		Session: timing.Granted(session), Span: timing.Tick, Sync: time.Duration(timing.SyncLimit) * timing.Tick,
	})
	for i := range plan {
		f := &plan[i]
		if f.Client != 0 {
			f.Client = present[f.Client-1]
		}
		if f.Step != nil {
			step := *f.Step // faults may share one
			step.Client = present[step.Client-1]
			if step.Call == faults.Hold {
				step.Call = faults.AnyCall
			}
			f.Step = &step
		}
	}
	return plan
}
