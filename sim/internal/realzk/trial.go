package realzk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
)

// pollEvery is the pause between one look at the cluster and the next.
const pollEvery = 50 * time.Millisecond

// Trial is the cluster's side of one run in real time. The way from each client to a real
// server leads over the run's simulated network, which is where faults strike it.
//
// Its caller prepares the run, and calls Boot, the run's Begin, the loop until Done, Judge or Conclude, and Close.
type Trial struct {
	cluster *Cluster
	admin   admin
	area    zkraw.Dialer
	// ctx ends the workers, which wait on the cluster, and post takes them to the loop. All else belongs to that.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	post    func(func())

	run     *engine.Run
	servers *servers
	journal journal
	events  []event.Event
	told    map[write]bool
	// healthy is when the cluster last answered, or had a fault to excuse it.
	healthy time.Duration
	// overAt is when the run ended. overZxid is how far the cluster had come by then, and
	// is set once the tree has been read. The clients are kept alive until it is.
	overAt   time.Duration
	overZxid znode.Zxid
	// conclusion has the events that say what was left undone at overAt.
	conclusion []event.Event
	// held is what the gateways have kept back since overAt. It goes on once the run is judged.
	held   []func()
	judged bool
	// turnedAway counts the handshakes that a server cut short with no fault under way.
	turnedAway int
	err        error
}

// NewTrial waits for the last run's faults to wear off, and makes an area for this one.
func (c *Cluster) NewTrial(ctx context.Context) (*Trial, error) {
	if c.local != nil {
		if err := c.local.AwaitServing(ctx); err != nil {
			return nil, err
		}
	}
	t := &Trial{cluster: c, admin: c.newAdmin(), area: c.nextArea(), told: map[write]bool{}}
	if err := t.admin.makeArea(ctx, t.area.Root); err != nil {
		t.admin.close()
		return nil, err
	}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t, nil
}

// Try implements engine.Cluster.
func (c *Cluster) Try(ctx context.Context, play func(engine.Trial) error) error {
	t, err := c.NewTrial(ctx)
	if err != nil {
		return err
	}
	defer t.Close(ctx)
	return play(t)
}

// Boot gives the cluster to a run that has been prepared. post has the run's loop call a function, from any goroutine.
func (t *Trial) Boot(run *engine.Run, post func(func())) {
	t.run, t.post = run, post
	run.Events.Subscribe(t)
	t.servers = t.newServers()
	run.Servers = t.servers
	run.Loop.After(0, func() {
		if t.survey(); t.cluster.local != nil {
			t.askServers()
		}
	})
}

// Observe implements event.Subscriber. It keeps the events until the cluster's order is known.
func (t *Trial) Observe(e *event.Event) {
	if t.events = append(t.events, *e); e.Kind == event.Rewired {
		t.servers.rewire()
	}
}

// Done reports whether the journal is full, or the trial has failed.
func (t *Trial) Done() bool {
	now := t.run.Now()
	if t.run.Over() && t.overAt == 0 {
		t.overAt = now
		before := len(t.events)
		_, err := t.run.Conclude()
		t.conclusion, t.events = slices.Clone(t.events[before:]), t.events[:before]
		t.Abort(errors.Unwrap(err)) // the servers that have stalled are not the simulated ones
	}
	if !t.run.Calm() {
		t.healthy = now
	} else if now-t.healthy > outageLimit {
		t.Abort(fmt.Errorf("the cluster has not answered for %v, and no fault explains it", outageLimit))
	}
	return t.overZxid != 0 && t.run.Calm() || t.err != nil
}

// frozen reports whether the clients must leave the tree alone, so that it can be read as the run left it.
func (t *Trial) frozen() bool { return t.run.Over() && !t.judged }

// Abort ends the trial with an error, unless that is nil.
func (t *Trial) Abort(err error) { t.err = cmp.Or(t.err, err) }

// Close drops the clients' connections, and removes the area.
func (t *Trial) Close(ctx context.Context) {
	t.cancel()
	t.workers.Wait()
	if t.err == nil {
		_ = t.admin.remove(ctx, t.area.Root) // the cluster's Close tries again, and says if it cannot
	}
	t.admin.close()
}

// poll runs ask on a worker, and gives its answer to the loop, which later polls again.
func poll[T any](t *Trial, ask func() T, use func(T), again func()) {
	t.workers.Go(func() {
		answer := ask()
		t.post(func() {
			use(answer)
			t.run.Review()
			t.run.Loop.After(pollEvery, again)
		})
	})
}

func (t *Trial) askServers() {
	if !t.judged {
		poll(t, t.servers.ask, t.servers.update, t.askServers)
	}
}

func (t *Trial) survey() {
	if t.overZxid != 0 {
		return
	}
	living, last := slices.Clone(t.journal.living), t.run.Over()
	whole := last || t.run.Harness.Judge.Finished()
	var err error
	poll(t, func() (found survey) {
		found, err = t.admin.survey(t.ctx, t.area.Root, living, whole)
		return found
	}, func(found survey) {
		t.abortIfRefused(err)
		if err == nil {
			t.learn(&found, whole, last)
		}
	}, t.survey)
}

func (t *Trial) learn(found *survey, whole, last bool) {
	t.healthy, t.servers.tidy = t.run.Now(), whole && !found.hasEphemeral()
	if last {
		t.overZxid = found.began
	}
	for _, end := range found.ends {
		t.journal.living = slices.DeleteFunc(t.journal.living, func(id znode.SessionID) bool { return id == end.Session })
		t.journal.add(end, nil, 0).answered = t.healthy
	}
	if len(found.ends) > 0 {
		t.tellWrites()
	}
	for _, end := range found.ends {
		if !t.told[writeOf(end)] { // the run cannot end without it, even if its place in the order is not known yet
			t.run.Events.Emit(event.OfServer(end, 0, nil))
		}
	}
	for i := 0; i < len(found.reads) && last; i++ {
		t.journal.add(found.reads[i], nil, 0).answered = t.healthy
	}
}
