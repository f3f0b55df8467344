package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// detail is how much of a run is kept.
type detail uint8

const (
	verdictOnly detail = iota
	withSteps
	withTrace
)

// run simulates seeds, one after another, on the same memory.
type run struct {
	world
	cast     *stage.Cast
	stage    stage.Stage
	hosts    []host // from client 1
	regime   regime
	injector injector
	alarms   slab.Slab[alarm]
	supervisor
	// flaw breaks the ensemble, for tests of its monitor.
	flaw ensemble.Flaw
}

// report is the outcome of one run.
type report struct {
	stage.Outcome
	coverage scenario.Coverage
}

// simulate runs one seed. An error is a breach of the ensemble's own invariants.
func (r *run) simulate(cast *stage.Cast, seed int64, detail detail) (report, error) {
	r.cast = cast
	r.stage.Reset(cast, r, detail >= withSteps)
	r.loop.Reset(uint64(seed))
	r.alarms.Recycle()
	r.regime = drawRegime(&r.loop, &cast.Scenario)
	config := r.regime.ensemble(&cast.Scenario)
	config.Flaw = r.flaw
	r.supervisor = supervisor{}
	r.boot(config, r.regime.network, r, detail >= withTrace)

	if len(r.hosts) != cast.Fresh() {
		r.hosts = make([]host, cast.Fresh())
	}
	r.supervise()
	r.injector.arm(r, r.plan(seed))
	for id := 1; id <= cast.Clients; id++ {
		r.hosts[id-1].start(r, id)
	}
	for !r.over && r.ensemble.Breach() == nil {
		r.loop.Step()
	}
	if err := cmp.Or(r.ensemble.Breach(), r.stalled); err != nil {
		return report{}, fmt.Errorf("seed %d: the simulated ensemble broke its own rules: %w", seed, err)
	}

	if !r.stranded {
		r.stage.Conclude()
	}
	result := report{Outcome: r.stage.Judge()}
	result.coverage = result.Coverage()
	result.coverage.Messages, result.coverage.Pings, result.coverage.Digest = r.messages, r.pings, uint64(r.digest)
	return result, nil
}

// plan draws from a source of its own, so that a plan can be taken apart and
// scripted without changing anything else that the seed decides.
func (r *run) plan(seed int64) faults.Plan {
	s := &r.cast.Scenario
	shape := faults.Shape{
		Servers: s.Servers, Clients: s.Clients, Rounds: s.Rounds * s.Threads, Session: r.regime.session, Span: r.regime.span(s),
		Sync: time.Duration(s.Timing.SyncLimit) * s.Timing.Tick,
	}
	drawn := faults.Draw(rand.New(rand.NewPCG(uint64(seed), 0x706c616e)), r.cast.FaultKinds, shape)
	if len(s.Plan) == 0 {
		return drawn
	}
	return slices.Concat(s.Plan, drawn)
}

// record returns the last run, which must have kept its steps.
func (r *run) record(result *report, seed int64) *scenario.Run {
	record := r.stage.Run(&result.Outcome)
	record.Seed, record.Faults, record.Trace = &seed, r.injector.plan(false), r.trace
	return record
}

// Now implements stage.Engine.
func (r *run) Now() time.Duration { return r.loop.Now() - r.origin }

// Host implements stage.Engine.
func (r *run) Host(id int) client.Host { return &r.hosts[id-1] }

// Marked implements stage.Engine.
func (r *run) Marked(id int, mark workload.Mark) {
	r.digest.add(uint64(mark.Token)<<24 ^ uint64(id)<<8 ^ uint64(mark.Kind))
	if r.tracing {
		r.addLine(r.cast.Name(id), mark.String())
	}
	switch mark.Kind {
	case workload.Acquired:
		r.progressed = r.loop.Now()
		if !mark.Reentry {
			r.injector.hold(id)
		}
	case workload.Releasing, workload.Noted:
		r.progressed = r.loop.Now()
	case workload.RoundsDone, workload.Finished, workload.Saw:
		r.review()
	default:
	}
}

// Committed implements ensemble.Observer.
func (r *run) Committed(txn *ensemble.Txn) {
	r.active = r.loop.Now()
	r.stage.Committed(txn.Call, int(txn.Origin), txn.Changes)
	r.injector.reach(txn.Call.Caller.Client, txn.Call, faults.Committed)
}

// Served implements ensemble.Observer.
func (r *run) Served(call *znode.Call, server ensemble.ID) {
	r.stage.Served(call, int(server))
	r.injector.reach(call.Caller.Client, call, faults.Committed)
}

// Changed implements ensemble.Observer.
func (r *run) Changed(s *ensemble.Server) {
	if r.tracing {
		r.addLine(s.ID().String(), s.String())
	}
	if s.Role() == ensemble.Leading && s.Serving() && r.origin > 0 {
		r.unsettle()
		if r.stage.Recording() {
			r.stage.Note(fmt.Sprintf("%v is elected leader of epoch %d", s.ID(), s.Epoch()))
		}
	}
}
