// Package engine plays one run of a scenario on a simulated network: it starts
// the clients, injects the faults, and decides when the run is over. The servers
// and the client libraries are simulated too, unless the caller brings its own.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Detail is how much of a run is kept.
type Detail uint8

// The levels.
const (
	VerdictOnly Detail = iota
	WithSteps
	// WithStory also keeps what is slow to find out, and so is only for a run that is to be shown.
	WithStory
	WithTrace
)

// DetailFor is the detail of a run that is to be shown.
func DetailFor(trace bool) Detail {
	if trace {
		return WithTrace
	}
	return WithStory
}

// Case is one run that can be played.
type Case struct {
	Config *runconfig.Config
	Seed   int64
	// Changes are the choices that are made otherwise than the seed would make them.
	Changes []scenario.Choice
	// Tactic, if set, chooses the faults in place of the seed.
	Tactic Tactic
	// Exploratory marks a run that is played only to learn about the lock, so that a hang in it is not worth waiting for.
	Exploratory bool
}

// Play plays a case. It returns ErrStopped if ctx ends first. The report is valid only until the next play.
type Play func(ctx context.Context, c Case, detail Detail) (Report, error)

// Focused returns a Play whose reports have a Violation only if the run has the failure with that ID, and then have that one.
func (play Play) Focused(id scenario.FailureID) Play {
	return func(ctx context.Context, c Case, detail Detail) (Report, error) {
		report, err := play(ctx, c, detail)
		report.Focus(id)
		return report, err
	}
}

// ErrStopped says that a run was given up.
var ErrStopped = errors.New("the run was stopped")

// Run plays one case after another, on the same memory.
type Run struct {
	World
	Case
	Harness harness.Harness

	// Flaw breaks the ensemble, for tests of its monitor.
	Flaw ensemble.Flaw
	// RealTime says that waiting is dear: pauses are short, and a hang is given up on soon.
	RealTime bool
	// Real is set as well if the clients are not recipes.
	Real *RealClients
	// Steady is for measuring: the timings are the scenario's and not the seed's, and the clients are spread evenly over the servers.
	Steady bool
	// Spares is how many of the scenario's clients, the last ones, wait for StartClient.
	Spares int
	// Subscriber, if set, is given the run's events after the judge.
	Subscriber event.Subscriber
	// NewClient, if set, makes each client as it starts, or returns nil for a recipe on a simulated library.
	NewClient func(*Machine) Client

	source   choice.Source
	rounds   []Round    // only of a run that keeps its steps
	machines []*Machine // from client 1
	timings  timings
	alarms   slab.Slab[alarm]
	hellos   slab.Slab[znode.Call]
	supervisor
	moments
	lingering lingering
}

// Simulate is the Play in virtual time. Any error but ErrStopped is a breach of the ensemble's own invariants.
func (r *Run) Simulate(ctx context.Context, c Case, detail Detail) (Report, error) {
	r.Prepare(c, detail)
	r.BootServers()
	r.Begin(r.Plan())
	for steps := 1; !r.Over(); steps++ {
		r.Loop.Step()
		if steps%1024 == 0 && ctx.Err() != nil { // one large run can take minutes
			return Report{}, ErrStopped
		}
	}
	return r.Conclude()
}

// Prepare draws a run's timings, and leaves it with an empty network. The caller then calls BootServers, or sets Servers.
func (r *Run) Prepare(c Case, detail Detail) {
	c.Config = c.Config.For(c.Seed)
	r.Case, r.Events, r.Clients, r.supervisor = c, &r.Harness.Events, r, supervisor{}
	r.Harness.Reset(c.Config, &r.World, detail >= WithSteps)
	if r.Events.SubscribeTo(followed, r); r.Subscriber != nil {
		r.Events.Subscribe(r.Subscriber)
	}
	if r.source = (choice.Source{Seed: c.Seed, Changes: c.Changes}); detail >= WithSteps {
		r.source.Taken = new([]scenario.Choice)
	}
	r.Loop.Reset(r.source.Stream(serversStream))
	r.rounds = nil
	r.alarms.Recycle()
	r.hellos.RecycleUnless(detail >= WithSteps)
	choices := r.source.Stream(timingsStream)
	r.timings = drawTimings(&choices, &c.Config.Scenario)
	r.timings.keepPace(new(r.source.Stream(paceStream)))
	r.lingering = lingering{choices: r.source.Stream(lingerStream)}
	r.timings.fillPermits(&choices, c.Config.Recipe(1).Permits)
	if r.RealTime {
		r.timings.shorten()
	}
	if r.Real != nil {
		r.timings.coarsen(&choices, r.Real.Grain)
	}
	if r.Steady {
		r.timings.fix(&c.Config.Scenario)
	}
	r.Reset(&c.Config.Scenario, r.timings.network, detail >= WithTrace)
}

// BootServers starts a simulated ensemble.
func (r *Run) BootServers() {
	const keptTxns = 500 // as many as ZooKeeper keeps in memory
	config := EnsembleConfig(&r.Config.Scenario, r.timings.disk, r.timings.containerSweep)
	config.Flaw = r.Flaw
	r.Boot(config, keptTxns)
}

// Shape is the size of the run, as a fault plan needs it.
func (r *Run) Shape() faults.Shape {
	s := &r.Config.Scenario
	return faults.Shape{
		Servers: s.Members(), Sites: s.Sites.Len(), Clients: s.Clients, Rounds: s.Rounds * s.Threads, Session: r.timings.session, Span: r.timings.span(s),
		Sync: time.Duration(s.Timing.SyncLimit) * s.Timing.Tick,
	}
}

// Plan is the scenario's faults and the seed's. They have a stream of their own, so
// a plan can be taken apart and scripted without changing anything else that the seed decides.
func (r *Run) Plan() faults.Plan {
	if r.Tactic != nil {
		return r.Config.Plan
	}
	drawn := r.fit(faults.Draw(new(r.source.Stream(faultsStream)), r.Config.FaultKinds, r.Shape()))
	if len(r.Config.Plan) == 0 {
		return drawn
	}
	return slices.Concat(r.Config.Plan, drawn)
}

// Begin arms the faults and starts the clients. The caller then runs the loop until Over.
func (r *Run) Begin(plan faults.Plan) {
	r.machines = slices.Grow(r.machines[:0], r.Config.Fresh())[:r.Config.Fresh()]
	for i, m := range r.machines {
		if m == nil {
			r.machines[i] = &Machine{}
		}
		r.machines[i].client = nil
	}
	r.Events.Emit(event.Event{Kind: event.RunStarted, Server: int(r.Servers.Leading())})
	r.supervise()
	if r.Arm(plan); r.Tactic != nil {
		r.follow(r.Tactic)
	}
	for id := 1; id <= r.Config.Clients-r.Spares; id++ {
		r.StartClient(id)
	}
}

// MayHaveFaults reports whether the run has any fault, or may yet choose one.
func (r *Run) MayHaveFaults() bool { return len(r.armed) > 0 || r.Tactic != nil }

// Over reports whether the run has ended.
func (r *Run) Over() bool { return r.over || r.ensemble.Breach() != nil }

// CutShort ends the run while its clients are still at work, so that only what has happened is judged.
func (r *Run) CutShort() { r.over, r.cutShort = true, true }

// Conclude judges a run on the simulated ensemble.
func (r *Run) Conclude() (Report, error) {
	if err := cmp.Or(r.ensemble.Breach(), r.stalled); err != nil {
		return Report{}, fmt.Errorf("seed %d: %w", r.Seed, broken(err))
	}
	if !r.unreachable && !r.cutShort {
		r.Harness.Conclude()
	}
	return r.Report(&r.Harness), nil
}

// followed are the kinds of event that Observe looks at.
var followed = event.OfWorkload | event.KindsOf(event.Committed, event.Called, event.Elected, event.Struck, event.Healed)

// Observe implements event.Subscriber. It keeps the digest and the trace, and tells the supervisor and the injector how the run goes.
func (r *Run) Observe(e *event.Event) {
	if e.Kind < event.Accessed {
		r.digest.add(uint64(e.Acquire.Token)<<24 ^ uint64(e.Client)<<8 ^ uint64(e.Kind))
		if r.tracing {
			r.AddLine(r.Config.Name(e.Client), e.TraceLine())
		}
	}
	switch e.Kind {
	case event.Acquired:
		r.progressed = r.Loop.Now()
		if !e.Acquire.Reentry {
			r.machines[e.Client-1].heldAt = r.Loop.Now()
			r.placeAtHold(e.Client, e.Acquire.Mode)
			r.outlast(e.Client, r.reachHold(e.Client))
		}
	case event.Releasing, event.Noted:
		r.progressed = r.Loop.Now()
	case event.RoundsDone, event.Finished, event.Saw:
		r.Review()
	case event.Committed, event.Called:
		r.active = r.Loop.Now()
	case event.Elected:
		r.restartAllowances()
		r.lingerAfterElection()
	case event.Struck, event.Healed:
		if e.Kind == event.Struck {
			r.struck = true
			r.lingerAfter(e)
		}
		if r.tracing {
			r.AddLine(trace.Fault, e.Text)
		}
	default:
	}
}

// outlast makes a hold that has just begun outlast the fault that it has triggered, if any, since a holder that has already
// left cannot be harmed. Runs in real time are too few to leave that to chance, and too slow to wait out a session as well.
func (r *Run) outlast(id int, f *ArmedFault) {
	switch m := r.machines[id-1]; {
	case r.timings.work.fixed != 0:
	case r.Real != nil:
		if !r.quiet && !r.Exploratory && m.choices.workload.Chance(1) {
			m.leastWork = r.Real.LongHold
		}
	case f == nil:
	case r.RealTime:
		m.leastWork = f.At + f.For + client.ProfileOf(recipes.Go).LapPause*5/4
	case m.choices.workload.Chance(50):
		m.leastWork = f.At + max(f.For, r.timings.expiry)
	}
}

// Target implements Clients.
func (r *Run) Target(id int) Target {
	if m := r.machines[id-1]; m.client != nil {
		return m
	}
	return nil
}

// LockNode implements Clients.
func (r *Run) LockNode(id int) string {
	for n := range r.Harness.Judge.Nodes() {
		if n.Client == id {
			return n.Path
		}
	}
	return ""
}

// LockDirectory implements Clients.
func (r *Run) LockDirectory() string { return workload.LockPath }
