package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/loop"
)

// pollEvery is the pause between one look at the cluster and the next.
const pollEvery = 50 * time.Millisecond

// trial is one run in real time. The way from each client's go-zookeeper to a real
// server leads over the run's simulated network, which is where faults strike it.
type trial struct {
	cluster *Cluster
	area    zkraw.Dialer
	// ctx ends the workers, which wait on the cluster. All else belongs to the loop.
	ctx     context.Context
	workers sync.WaitGroup

	run       engine.Run
	pacer     *loop.Pacer
	servers   *servers
	libraries []*goLibrary
	journal   journal
	events    []event.Event
	// healthy is when the cluster last answered, or had a fault to excuse it.
	healthy time.Duration
	// overAt is when the run ended. overZxid is how far the cluster had come by then, and
	// is set once the tree has been read. The clients are kept alive until it is.
	overAt   time.Duration
	overZxid znode.Zxid
	// turnedAway counts the handshakes that a server cut short with no fault under way.
	turnedAway int
	err        error
}

// attempt plays and judges one run. Its faults are those that plan returns, once the run's timings have been drawn.
func (t *trial) attempt(ctx context.Context, watch *escape.Watch, c engine.Case, detail engine.Detail, plan func() faults.Plan) (engine.Report, error) {
	second := &harness.Harness{}
	for _, h := range []*harness.Harness{&t.run.Harness, second} {
		h.Guard(watch)
		defer h.Close()
	}
	t.run.RealTime, t.run.NewClient = true, t.newClient
	t.run.Prepare(c, max(detail, engine.WithSteps))
	t.run.Events.Subscribe(t)
	err := t.makeArea(ctx)
	if err == nil {
		err = t.play(ctx, plan())
	}
	if err != nil {
		return engine.Report{}, err
	}
	_ = t.cluster.admin.remove(ctx, t.area.Root) // Close tries again, and says if it cannot
	report, err := t.judge(ctx, second)
	if err != nil && t.turnedAway > 0 && t.cluster.local == nil {
		err = unjudged{fmt.Errorf("the servers turned %d connections away, as they do beyond maxClientCnxns, which is 60 by default", t.turnedAway)}
	}
	return report, cmp.Or(ctx.Err(), err)
}

// Observe implements event.Subscriber. It keeps the events until the cluster's order is known.
func (t *trial) Observe(e *event.Event) {
	if t.events = append(t.events, *e); e.Kind == event.Rewired {
		t.servers.rewire()
	}
}

// makeArea waits for the last run's faults to wear off, and makes an area for this one.
func (t *trial) makeArea(ctx context.Context) (err error) {
	if local := t.cluster.local; local != nil {
		if err := local.AwaitServing(ctx); err != nil {
			return err
		}
	}
	if t.area, err = t.cluster.newArea(ctx); err != nil {
		return err
	}
	return t.cluster.admin.create(ctx, t.area.Root+sentinels)
}

// play runs the trial. Unless ctx ends, it fills the journal or fails.
func (t *trial) play(ctx context.Context, plan faults.Plan) error {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithCancel(ctx)
	defer t.workers.Wait()
	defer cancel()
	t.servers = t.newServers()
	t.run.Servers = t.servers
	t.pacer = loop.NewPacer(&t.run.Loop)
	t.pacer.Exact = t.run.Steady
	t.run.Begin(plan)
	t.survey()
	if t.cluster.local != nil {
		t.askServers()
	}
	t.pacer.Run(ctx, t.done)
	for _, l := range t.libraries {
		l.Stop()
	}
	return cmp.Or(t.err, ctx.Err())
}

func (t *trial) done() bool {
	now := t.run.Now()
	if t.run.Over() && t.overAt == 0 {
		t.overAt = now
	}
	if !t.run.Calm() {
		t.healthy = now
	} else if now-t.healthy > outageLimit {
		t.abort(fmt.Errorf("the cluster has not answered for %v, and no fault explains it", outageLimit))
	}
	return t.overZxid != 0 && t.run.Calm() || t.err != nil
}

// abort ends the trial with an error, unless that is nil.
func (t *trial) abort(err error) { t.err = cmp.Or(t.err, err) }

// poll runs ask on a worker, and gives its answer to the loop, which later polls again.
func poll[T any](t *trial, ask func() T, use func(T), again func()) {
	t.workers.Go(func() {
		answer := ask()
		t.pacer.Post(func() {
			use(answer)
			t.run.Review()
			t.run.Loop.After(pollEvery, again)
		})
	})
}

func (t *trial) askServers() { poll(t, t.servers.ask, t.servers.update, t.askServers) }

func (t *trial) survey() {
	if t.overZxid != 0 {
		return
	}
	living, last := slices.Clone(t.journal.living), t.run.Over()
	whole := last || t.run.Harness.Judge.Finished()
	var err error
	poll(t, func() (found survey) {
		found, err = t.cluster.admin.survey(t.ctx, t.area.Root, living, whole)
		return found
	}, func(found survey) {
		t.abortIfRefused(err)
		if err == nil {
			t.learn(&found, whole, last)
		}
	}, t.survey)
}

func (t *trial) learn(found *survey, whole, last bool) {
	t.healthy, t.servers.tidy = t.run.Now(), whole && !found.hasEphemeral()
	if last {
		t.overZxid = found.began
	}
	for _, end := range found.ends {
		t.journal.living = slices.DeleteFunc(t.journal.living, func(id znode.SessionID) bool { return id == end.Session })
		t.journal.add(end, nil, 0).answered = t.healthy
		t.run.Events.Emit(event.OfServer(end, 0, nil))
	}
	for i := 0; i < len(found.reads) && last; i++ {
		t.journal.add(found.reads[i], nil, 0).answered = t.healthy
	}
}

// unjudged is why a run neither passes nor fails.
type unjudged struct{ error }

// eventClock shows the time of the event that is being told again.
type eventClock struct{ now time.Duration }

func (c *eventClock) Now() time.Duration { return c.now }

// judge gives a second judge the run's events, now with the cluster's own order merged in. That
// gives the properties all that they have in the simulator. The first judge only served to end the run.
func (t *trial) judge(ctx context.Context, h *harness.Harness) (engine.Report, error) {
	clock := &eventClock{}
	h.Reset(t.run.Config, clock, true)
	order, err := t.journal.explain(ctx)
	if err != nil {
		return t.run.Report(h), unjudged{err}
	}
	for _, e := range merge(t.events, order, t.overAt, t.overZxid) {
		clock.now = e.Time
		h.Events.Emit(e)
	}
	finished, report := h.Judge.Finished(), t.run.Report(h)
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
		return report, unjudged{err}
	case !finished:
		return report, unjudged{errors.New("the clients got stuck on the cluster, but the same steps lead on in the simulator")}
	}
	return report, nil
}
