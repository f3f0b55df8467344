package live

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zkraw"
	"github.com/zksim/zksim/internal/znode"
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
	libraries []*library
	journal   journal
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

// play runs a trial that has been prepared. Unless ctx ends, it fills the journal or fails.
func (t *trial) play(ctx context.Context, plan faults.Plan) error {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithCancel(ctx)
	defer t.workers.Wait()
	defer cancel()
	t.servers, t.run.NewLibrary = t.newServers(), t.newLibrary
	t.pacer = loop.NewPacer(&t.run.Loop)
	t.run.Begin(t.servers, plan)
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
	return t.overZxid != 0 || t.err != nil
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
	living, last := t.journal.living(), t.run.Over()
	whole := last || t.run.Stage.Finished()
	var err error
	poll(t, func() (found survey) {
		found, err = t.cluster.admin.survey(t.ctx, t.area.Root, living, whole)
		return found
	}, func(found survey) {
		if t.abortIfRefused(err); err == nil {
			t.learn(&found, whole, last)
		}
	}, t.survey)
}

func (t *trial) learn(found *survey, whole, last bool) {
	if t.healthy, t.servers.tidy = t.run.Now(), whole && !found.hasEphemeral(); last {
		t.overZxid = found.began
	}
	for _, end := range found.ends {
		t.journal.session(end.Session).ended = true
		t.journal.add(end, nil, 0).answered = t.healthy
		t.run.Stage.Committed(end, 0, nil)
	}
	for i := 0; i < len(found.reads) && last; i++ {
		t.journal.add(found.reads[i], nil, 0).answered = t.healthy
	}
}
