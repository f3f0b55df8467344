// Package sim runs a scenario on a simulated ZooKeeper ensemble. A run is a
// function of its seed: one thread, virtual time, and one source of choices.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Simulation is a scenario that is ready to run.
type Simulation struct {
	// Progress, if set, is told how many more runs have ended. It is called by one goroutine at a time.
	Progress func(runs int64)
	// Record asks for the first run even if none fails, and Trace for every message of it.
	Record, Trace bool
	// KeepWhole reports a failure as it was found, and not shrunk.
	KeepWhole bool

	cast *stage.Cast
	flaw ensemble.Flaw
}

// New checks a scenario, and finds its recipes in the catalog.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Simulation, error) {
	cast, err := stage.NewCast(s, catalog)
	return &Simulation{cast: cast}, err
}

// batchSize is how many seeds a worker takes at a time.
const batchSize = 32

// batch is the outcome of consecutive seeds, up to the first that failed.
type batch struct {
	scenario.Coverage
	// scripted says which faults of the scenario's plan have struck.
	scripted []bool
	// stranded is set if, in some run, clients could not connect.
	stranded bool
	evidence stage.Evidence
	failed   bool
	err      error
}

func (b *batch) add(other *batch) {
	b.Add(&other.Coverage)
	b.evidence |= other.evidence
	for i, struck := range other.scripted {
		b.scripted[i] = b.scripted[i] || struck
	}
	b.stranded = b.stranded || other.stranded
	b.failed, b.err = other.failed, other.err
}

// Search runs the scenario's seeds in order until one fails. The result does not
// depend on the number of workers. An error is an [*EscapeError], or else a fault
// of the simulator.
func (s *Simulation) Search(ctx context.Context) (*scenario.Result, error) {
	guard, err := newGuard(ctx, s.cast, s.flaw, min(repeatFirst, 1+s.cast.Seeds/repeatEvery))
	if err != nil {
		return nil, err
	}
	total := s.runSeeds(ctx, guard)
	if total.err != nil {
		return nil, total.err
	}
	result := &scenario.Result{Scenario: s.cast.Scenario, Coverage: total.Coverage, Verdict: history.Pass}
	if total.failed {
		result.Verdict = history.Fail
	} else if result.Reason = s.doubt(&total); result.Reason != "" {
		result.Verdict = history.Inconclusive
	}
	if !total.failed && !s.Record && !s.Trace {
		return result, nil
	}
	if err := guard.Run(guard.worker(func(r *run) error { return s.record(ctx, guard, r, result) })); err != nil {
		return nil, err
	}
	return result, nil
}

// record adds the failing run to a result, shrunk, or else the first run.
func (s *Simulation) record(ctx context.Context, guard *guard, r *run, result *scenario.Result) error {
	found, failed := specimen{s.cast, s.cast.Seed}, result.Verdict == history.Fail
	if failed {
		found.seed = result.FailedSeed()
	}
	if failed && !s.KeepWhole {
		found = shrink(ctx, r, found)
	}
	again, err := r.simulate(found.cast, found.seed, detailFor(s.Trace))
	if err != nil {
		return err
	}
	if failed && again.Violation == nil {
		return guard.unrepeatable(found.seed)
	}
	result.Run = r.record(&again, found.seed)
	result.Run.Shrunk = failed && !s.KeepWhole
	return guard.repeat(r, found, &again)
}

func detailFor(trace bool) detail {
	if trace {
		return withTrace
	}
	return withSteps
}

// runSeeds deals batches to workers, and adds up their outcomes in seed order.
func (s *Simulation) runSeeds(ctx context.Context, guard *guard) batch {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		dealt   atomic.Int64
		mu      sync.Mutex
		total   = batch{scripted: make([]bool, len(s.cast.Plan))}
		early   = map[int64]*batch{} // by the offset of their first seed
		workers sync.WaitGroup
	)
	work := func(r *run) {
		for ctx.Err() == nil {
			offset := dealt.Add(batchSize) - batchSize
			if offset >= s.cast.Seeds {
				return
			}
			b := s.runBatch(ctx, guard, r, s.cast.Seed+offset, min(batchSize, s.cast.Seeds-offset))
			mu.Lock()
			early[offset] = b
			for b := early[total.Runs]; b != nil && !total.failed && total.err == nil; b = early[total.Runs] {
				delete(early, total.Runs)
				total.add(b)
				if s.Progress != nil {
					s.Progress(b.Runs)
				}
			}
			if total.failed || total.err != nil {
				stop()
			}
			mu.Unlock()
		}
	}
	for range s.workers(guard) {
		workers.Go(func() {
			// An escape outranks whatever the seeds have shown, and keeps an abandoned worker from adding to it.
			if err := guard.Run(guard.worker(func(r *run) error { work(r); return nil })); err != nil {
				mu.Lock()
				defer mu.Unlock()
				total.err = err
				stop()
			}
		})
	}
	workers.Wait()
	return total
}

func (s *Simulation) workers(guard *guard) int64 {
	if !guard.Parallel() {
		return 1
	}
	return min(int64(cmp.Or(s.cast.Workers, runtime.GOMAXPROCS(0))), s.cast.Seeds/batchSize+1)
}

func (s *Simulation) runBatch(ctx context.Context, guard *guard, r *run, first, count int64) *batch {
	b := &batch{scripted: make([]bool, len(s.cast.Plan))}
	for seed := first; seed < first+count && !b.failed && ctx.Err() == nil; seed++ {
		result, err := r.simulate(s.cast, seed, verdictOnly)
		if err == nil && (result.Violation != nil || seed%repeatEvery == 0) {
			err = guard.repeat(r, specimen{s.cast, seed}, &result)
		}
		if err != nil {
			b.err = err
			break
		}
		b.Add(&result.coverage)
		b.evidence |= r.stage.Evidence()
		b.failed, b.stranded = result.Violation != nil, b.stranded || r.stranded
		for i, f := range r.injector.armed {
			if f.struck {
				b.AddStruck(f.Kind, 1)
			}
			if f.struck && i < len(b.scripted) {
				b.scripted[i] = true
			}
		}
	}
	return b
}

const cannotConnect = "clients cannot connect, even with no fault: a handshake takes longer than their library waits " +
	"(try a longer session, fewer servers or a faster network)"

// doubt says why a search that found no failure is not a pass, or is empty.
func (s *Simulation) doubt(total *batch) string {
	c := s.cast
	if total.Runs < c.Seeds {
		return fmt.Sprintf("stopped after %d of %d runs", total.Runs, c.Seeds)
	}
	if total.stranded {
		return cannotConnect
	}
	if total.Contended == 0 && c.Clients*c.Threads > 1 && total.evidence&stage.SawHold != 0 {
		return "the clients never contended for the lock"
	}
	const thorough = 1000 // contended runs
	if doubt := c.Doubt(total.evidence, total.Contended >= thorough); doubt != "" {
		return doubt
	}
	if i := slices.Index(total.scripted, false); i >= 0 {
		return fmt.Sprintf("fault %d of the plan (%s) never struck", i+1, c.Plan[i].Kind)
	}
	named := c.Allowed().Named()
	if i := slices.IndexFunc(named, func(k faults.Kind) bool { return total.Struck[k] == 0 }); i >= 0 {
		return fmt.Sprintf("the fault %s never struck", named[i])
	}
	return ""
}
