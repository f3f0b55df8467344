package zkconn_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

func TestLostCreateReplyLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for _, recipe := range []recipes.Recipe{locks.Fenced(), locks.CuratorMutex()} {
		p, proxy := connectByProxy(t, longSession)
		path := newPath()
		must(t, p.hold(recipe, path).Unlock()) // makes the directory
		dropped := proxy.Drop(zktest.Answered, znode.Create, path)
		lock := p.hold(recipe, path)
		wantEqual(t, isClosed(dropped.Reached()), true)
		p.awaitNodes(path, 1)
		must(t, lock.Unlock())
		p.awaitNodes(path, 0)
	}
}

func TestCutClosesLostBeforeARivalAcquires(t *testing.T) {
	t.Parallel()
	// The margin is a third of the session, and has to cover a busy machine.
	p, proxy := connectByProxy(t, 2*shortSession)
	path := newPath()
	holder, rival := p.hold(locks.Fenced(), path), connect(t).lock(locks.Fenced(), path)
	proxy.Cut()
	must(t, waittest.Receive(t, waittest.Go(rival.Lock)))
	wantEqual(t, isClosed(holder.Lost()), true)
	wantEqual(t, rival.Token() > holder.Token(), true)
	must(t, holder.Unlock())
	proxy.Heal()
}

func TestResetClosesLostForAnyRecipe(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, longSession)
	path := newPath()
	fenced, textbook := p.hold(locks.Fenced(), path), p.hold(locks.Textbook(), newPath())
	proxy.Reset()
	waittest.Receive(t, fenced.Lost())
	waittest.Receive(t, textbook.Lost())

	// The session lives on, and so does the node until it is unlocked.
	p.awaitNodes(path, 1)
	must(t, fenced.Unlock())
	p.awaitNodes(path, 0)
	must(t, waittest.Receive(t, waittest.Go(fenced.Lock)))
	wantEqual(t, isClosed(fenced.Lost()), false)
}

func TestDeletedNodeClosesLost(t *testing.T) {
	t.Parallel()
	p, path := connect(t), newPath()
	lock := p.hold(locks.Fenced(), path)
	must(t, connect(t).conn.Delete(path+"/"+p.awaitNodes(path, 1)[0], -1))
	waittest.Receive(t, lock.Lost())
	must(t, lock.Unlock())
}

func TestUnlockDuringAnOutageFinishesAfterIt(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, longSession)
	path := newPath()
	lock := p.hold(locks.Fenced(), path)
	proxy.Reset()
	proxy.Cut()
	waittest.Receive(t, lock.Lost())
	unlocking := waittest.Go(lock.Unlock)
	wantTimeout(t, lock)
	proxy.Heal()
	must(t, waittest.Receive(t, unlocking))
	connect(t).awaitNodes(path, 0)
}

func TestCancelDuringAStuckCallLeavesNoNode(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, longSession)
	rival, path := connect(t), newPath()
	rival.hold(locks.Fenced(), path)
	lock := p.lock(locks.Fenced(), path)
	cancel := startCancellable(t, lock)
	rival.awaitNodes(path, 2)
	proxy.Cut()
	cancel()
	wantTimeout(t, lock)
	rival.awaitNodes(path, 2)
	proxy.Heal()
	rival.awaitNodes(path, 1)
}

func TestExpiryWhileWaitingRequeues(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, shortSession)
	rival, path := connect(t), newPath()
	holder, waiter := rival.hold(locks.Fenced(), path), p.lock(locks.Fenced(), path)
	waiting := waittest.Go(waiter.Lock)
	before := rival.awaitNodes(path, 2)
	proxy.Cut()
	rival.awaitNodes(path, 1)
	proxy.Heal()
	wantEqual(t, slices.Equal(rival.awaitNodes(path, 2), before), false)
	must(t, holder.Unlock())
	must(t, waittest.Receive(t, waiting))

	_, stat, err := rival.conn.Exists(path + "/" + rival.awaitNodes(path, 1)[0])
	must(t, err)
	wantEqual(t, stat.EphemeralOwner, p.conn.SessionID())
	wantEqual(t, stat.Czxid, waiter.Token())
}

func TestReconnectKeepsItsPlace(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, longSession)
	rival, path := connect(t), newPath()
	holder := rival.hold(locks.Fenced(), path)
	first, second := p.lock(locks.Fenced(), path), rival.lock(locks.Fenced(), path)
	firstWaiting := waittest.Go(first.Lock)
	rival.awaitNodes(path, 2)
	secondWaiting := waittest.Go(second.Lock)
	rival.awaitNodes(path, 3)

	proxy.Cut()
	must(t, holder.Unlock()) // the notification is lost
	proxy.Heal()
	must(t, waittest.Receive(t, firstWaiting))
	wantEqual(t, len(secondWaiting), 0)
	must(t, first.Unlock())
	must(t, waittest.Receive(t, secondWaiting))
}

func TestDeadJavaHandleIsRebuilt(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, shortSession)
	var builds atomic.Int32
	recipe := locks.Textbook()
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		builds.Add(1)
		return locks.Textbook().New(c, path)
	}
	path := newPath()
	held, idle := p.hold(recipe, path), p.hold(recipe, newPath())
	must(t, idle.Unlock())
	old := p.conn.SessionID()
	proxy.Cut()
	connect(t).awaitNodes(path, 0)
	proxy.Heal()
	waittest.Until(t, "a new session", func() bool { return p.conn.SessionID() != old })

	must(t, waittest.Receive(t, waittest.Go(idle.Lock)))
	wantErr(t, held.Unlock(), zk.ErrSessionExpired)
	must(t, waittest.Receive(t, waittest.Go(held.Lock)))
	wantEqual(t, builds.Load(), 4)
}

func TestRecipeSeesABreakAsInTheSimulator(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, longSession)
	path := newPath()
	must(t, p.run(recipes.Java, func(c recipes.Client) error {
		session, change := c.SessionID(), c.SessionW()
		_, _, watch, _ := c.ExistsW(path)
		proxy.Drop(zktest.Answered, znode.Create, path)
		_, err := c.Create(path+"-lost", nil, zk.FlagEphemeral)
		wantErr(t, err, zk.ErrConnectionClosed)
		wantEqual(t, c.State(), zk.StateDisconnected)
		wantEqual(t, change.Event().State, zk.StateDisconnected)
		wantEqual(t, watch.Event().State, zk.StateDisconnected)

		recipes.Await(c, change.Next())
		wantEqual(t, c.SessionID(), session)
		_, err = c.Create(path, nil, zk.FlagEphemeral)
		recipes.Await(c, watch.Next().Next())
		wantEqual(t, watch.Next().Next().Event().Type, zk.EventNodeCreated)
		return err
	}))
}

func TestLockSurvivesRepeatedResets(t *testing.T) {
	t.Parallel()
	p, proxy := connectByProxy(t, longSession)
	rival, path := connect(t), newPath()
	var inside atomic.Int32
	var results []<-chan error
	done := make(chan struct{})
	for _, p := range []*peer{p, p, rival} {
		lock := p.lock(locks.Fenced(), path)
		results = append(results, waittest.Go(func() (err error) {
			for err == nil && !isClosed(done) {
				if err = lock.Lock(); err == nil {
					// No session ends, so even a lost hold is the only one.
					wantEqual(t, inside.Add(1), 1)
					time.Sleep(time.Millisecond)
					inside.Add(-1)
					err = lock.Unlock()
				}
			}
			return err
		}))
	}
	for i := range 20 {
		waittest.Until(t, "a working connection", func() bool { return errOf(p.conn.Sync("/")) == nil })
		time.Sleep(time.Duration(i) * time.Millisecond)
		proxy.Reset()
	}
	close(done)
	for _, result := range results {
		must(t, waittest.Receive(t, result))
	}
	rival.awaitNodes(path, 0)
}

func TestFindingALostCreateKeepsTheDirectorysData(t *testing.T) {
	t.Parallel()
	for name, perms := range map[string]int32{"writable": zk.PermAll, "not writable": zk.PermAll &^ zk.PermWrite} {
		p, proxy := connectByProxy(t, longSession)
		path := newPath()
		must(t, errOf(p.conn.Create(path, []byte("kept"), 0, zk.WorldACL(perms))))
		proxy.Drop(zktest.Asked, znode.Create, path)
		must(t, p.hold(locks.Fenced(), path).Unlock())
		must(t, p.hold(locks.Fenced(), path).Unlock()) // this one has to learn the version
		data, stat, err := p.conn.Get(path)
		must(t, err)
		if string(data) != "kept" || (stat.Version == 1) != (perms == zk.PermAll) || stat.NumChildren != 0 {
			t.Errorf("%s: it has %q and %+v", name, data, stat)
		}
	}
}
