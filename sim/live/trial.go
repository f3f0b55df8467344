package live

import (
	"cmp"
	"context"
	"errors"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/realzk"
)

// trial is one run of recipes on go-zookeeper, in real time and on real servers.
type trial struct {
	cluster   *realzk.Cluster
	real      *realzk.Trial
	run       engine.Run
	pacer     *loop.Pacer
	libraries []*goLibrary
}

// attempt plays and judges one run. Its faults are those that plan returns, once the run's timings have been drawn.
func (t *trial) attempt(ctx context.Context, watch *escape.Watch, c engine.Case, detail engine.Detail, plan func() faults.Plan) (_ engine.Report, err error) {
	second := &harness.Harness{}
	for _, h := range []*harness.Harness{&t.run.Harness, second} {
		h.Guard(watch)
		defer h.Close()
	}
	if t.real, err = t.cluster.NewTrial(ctx); err != nil {
		return engine.Report{}, err
	}
	defer t.real.Close(ctx)
	t.run.RealTime, t.run.NewClient = true, t.newClient
	t.run.Prepare(c, max(detail, engine.WithSteps))
	t.real.Boot(&t.run, func(f func()) { t.pacer.Post(f) })
	t.pacer = loop.NewPacer(&t.run.Loop)
	t.pacer.Exact = t.run.Steady
	t.run.Begin(plan())
	t.pacer.Run(ctx, t.real.Done)
	for _, l := range t.libraries {
		l.Stop()
	}
	report, err := t.judge(second)
	return report, cmp.Or(ctx.Err(), err)
}

// judge gives the verdict of a second harness, which is told of the cluster's own order.
func (t *trial) judge(h *harness.Harness) (engine.Report, error) {
	report, err := t.real.Judge(h)
	if err != nil {
		return report, err
	}
	finished := h.Judge.Finished()
	if t.run.Steady || finished && h.Judge.Tidy() {
		return report, nil // a steady run has been cut short, so only what has happened is judged
	}
	// A slow machine must not pass for a hang or an orphan. So those count only if they
	// last when the clients take the same steps in the simulator, and get to run on.
	steps := h.Record(&judge.Outcome{}).Steps
	r := replay.New(t.run.Config, h, &replay.Replica{})
	if err = r.Follow(steps...); err == nil {
		err = r.Settle()
	}
	switch report = t.run.Report(h); {
	case report.Violation != nil:
	case err != nil:
		return report, t.real.Unjudged(err)
	case !finished:
		return report, t.real.Unjudged(errors.New("the clients got stuck on the cluster, but the same steps lead on in the simulator"))
	}
	return report, nil
}
