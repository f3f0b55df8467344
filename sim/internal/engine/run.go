// Package engine plays one run of a scenario on a simulated network: it starts
// the clients, injects the faults, and decides when the run is over. The servers
// and the client libraries are simulated too, unless the caller brings its own.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Detail is how much of a run is kept.
type Detail uint8

// The levels.
const (
	VerdictOnly Detail = iota
	WithSteps
	WithTrace
)

// DetailFor is the detail of a run that is to be shown.
func DetailFor(trace bool) Detail {
	if trace {
		return WithTrace
	}
	return WithSteps
}

// Run plays seeds, one after another, on the same memory.
type Run struct {
	world
	Config *runconfig.Config
	Stage  stage.Stage
	// Flaw breaks the ensemble, for tests of its monitor.
	Flaw ensemble.Flaw
	// RealTime says that waiting is dear: pauses are short, and a hang is given up on soon.
	RealTime bool
	// Meter, if set, makes the next run an experiment.
	Meter *Meter
	// NewLibrary, if set, gives each client its library as it starts, or nil for the simulated one.
	NewLibrary func(*Host) Library

	servers  Servers
	hosts    []Host // from client 1
	seed     int64
	regime   regime
	injector injector
	backdrop scenario.Timeline
	alarms   slab.Slab[alarm]
	hellos   slab.Slab[znode.Call]
	supervisor
}

// Report is the outcome of one run.
type Report struct {
	stage.Outcome
	Coverage scenario.Coverage
	Evidence stage.Evidence
	// Stranded is set if clients could not connect, which no recipe can help.
	Stranded bool
}

// Simulate runs one seed in virtual time. An error is a breach of the ensemble's own invariants.
func (r *Run) Simulate(config *runconfig.Config, seed int64, detail Detail) (Report, error) {
	return r.SimulateUntil(context.Background(), config, seed, detail)
}

// ErrStopped says that a run was given up.
var ErrStopped = errors.New("the run was stopped")

// SimulateUntil is Simulate, but gives up when ctx ends, since one large run can take minutes.
func (r *Run) SimulateUntil(ctx context.Context, config *runconfig.Config, seed int64, detail Detail) (Report, error) {
	r.Prepare(config, seed, detail)
	r.Begin(r.Boot(), r.Plan())
	for steps := 1; !r.Over(); steps++ {
		r.Loop.Step()
		if steps%1024 == 0 && ctx.Err() != nil {
			return Report{}, ErrStopped
		}
	}
	return r.Conclude()
}

// Prepare draws a run's timings, and leaves it with an empty network.
func (r *Run) Prepare(config *runconfig.Config, seed int64, detail Detail) {
	r.Config, r.seed = config, seed
	r.Stage.Reset(config, r, detail >= WithSteps)
	r.Loop.Reset(uint64(seed))
	r.alarms.Recycle()
	r.hellos.RecycleUnless(detail >= WithSteps)
	r.regime = drawRegime(&r.Loop, &config.Scenario)
	r.regime.crowd(&r.Loop, config.Recipe(1).Permits)
	if r.RealTime {
		r.regime.hurry()
	}
	if r.Meter != nil {
		r.regime.steady(&config.Scenario)
	}
	r.supervisor, r.backdrop = supervisor{}, scenario.Timeline{}
	r.reset(r.regime.network, detail >= WithTrace)
	r.charge(&config.Scenario)
}

// Boot starts a simulated ensemble.
func (r *Run) Boot() Servers {
	config := r.regime.ensemble(&r.Config.Scenario)
	config.Flaw = r.Flaw
	r.boot(config, r)
	return simulated{&r.ensemble}
}

// Shape is the size of the run, as a fault plan needs it.
func (r *Run) Shape() faults.Shape {
	s := &r.Config.Scenario
	return faults.Shape{
		Servers: s.Servers, Clients: s.Clients, Rounds: s.Rounds * s.Threads, Session: r.regime.session, Span: r.regime.span(s),
		Sync: time.Duration(s.Timing.SyncLimit) * s.Timing.Tick,
	}
}

// Plan is the scenario's faults and the seed's. It draws from a source of its own, so
// that a plan can be taken apart and scripted without changing anything else that the seed decides.
func (r *Run) Plan() faults.Plan {
	drawn := faults.Draw(rand.New(rand.NewPCG(uint64(r.seed), 0x706c616e)), r.Config.FaultKinds, r.Shape())
	if len(r.Config.Plan) == 0 {
		return drawn
	}
	return slices.Concat(r.Config.Plan, drawn)
}

// Begin arms the faults and starts the clients. The caller then runs the loop until Over.
func (r *Run) Begin(servers Servers, plan faults.Plan) {
	r.servers = servers
	if len(r.hosts) != r.Config.Fresh() {
		r.hosts = make([]Host, r.Config.Fresh())
	}
	clients := r.Config.Clients
	if r.Meter != nil {
		clients = r.Meter.attach(r)
	}
	r.supervise()
	if r.Stage.Recording() {
		r.noteLead(servers.Leading(), true)
	}
	r.injector.arm(r, plan)
	for id := 1; id <= clients; id++ {
		r.hosts[id-1].start(r, id)
	}
}

// Over reports whether the run has ended.
func (r *Run) Over() bool { return r.over || r.ensemble.Breach() != nil }

// Conclude judges a run on the simulated ensemble.
func (r *Run) Conclude() (Report, error) {
	if err := cmp.Or(r.ensemble.Breach(), r.stalled); err != nil {
		return Report{}, fmt.Errorf("seed %d: %w", r.seed, broken(err))
	}
	if !r.stranded && !r.cutShort {
		r.Stage.Conclude()
	}
	return r.Report(&r.Stage), nil
}

// Report judges a stage that has seen this run.
func (r *Run) Report(s *stage.Stage) Report {
	report := Report{Outcome: s.Judge(), Evidence: s.Evidence(), Stranded: r.stranded}
	report.Coverage = report.Outcome.Coverage()
	r.Count(&report.Coverage)
	return report
}

// Record returns the last run, with its steps if it kept them.
func (r *Run) Record(report *Report) *scenario.Run {
	record := r.Stage.Run(&report.Outcome)
	record.Seed, record.Faults, record.Trace = new(r.seed), r.injector.plan(false), r.Trace
	record.Timeline = r.backdrop
	return record
}

// Struck lists the faults that have taken effect.
func (r *Run) Struck() faults.Plan { return r.injector.plan(true) }

// Now implements stage.Engine.
func (r *Run) Now() time.Duration { return r.Loop.Now() - r.origin }

// Host implements stage.Engine.
func (r *Run) Host(id int) client.Host { return &r.hosts[id-1] }
