//go:build live

// These failures need a fault among the servers.

package locks_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// With four servers, the leader and one follower can talk without being a quorum.
const ensembleSize = 4

// quorum is an ensemble, and its roles at the start of a story.
type quorum struct {
	*localzk.Ensemble
	leader    int
	followers []int
}

func TestRealLibrariesOnAFaultyEnsemble(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Ensemble(t, localzk.Config{
		Servers: ensembleSize, Tick: 200 * time.Millisecond, MaxSession: longSession, ContainerSweep: time.Hour,
		InitLimit: 100, SyncLimit: 600, // no held link times out
		Properties: []string{"zookeeper.forceSync=no"},
	})
	tell := func(name string, story func(*testing.T, quorum)) {
		t.Run(name, func(t *testing.T) {
			q := settle(t, ensemble)
			defer q.setAllLinks(localzk.Link{})
			story(t, q)
		})
	}
	tell("Curator and kazoo miss a create that has yet to commit", locksMissTheirCreate)
	tell("Curator finds such a create if it moves to the leader", curatorFindsItsCreateAtTheLeader)
	tell("a lost create overtakes later writes", aLostCreateOvertakesLaterWrites)
	tell("Curator wins on its previous session's node", curatorOutwaitsItsSession)
	tell("kazoo wins on its previous session's node", kazooBelievesADeposedLeader)
	tell("a sync misses a lost write", aSyncMissesALostWrite)
}

func settle(t *testing.T, ensemble *localzk.Ensemble) quorum {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waittest.Patience)
	defer cancel()
	must(t, ensemble.AwaitServing(ctx))
	q := quorum{Ensemble: ensemble}
	for id := 1; id <= ensembleSize; id++ {
		if ensemble.Status(id).Mode == localzk.Leading {
			q.leader = id
		} else {
			q.followers = append(q.followers, id)
		}
	}
	return q
}

func (q quorum) setLinks(from int, to []int, link localzk.Link) {
	for _, id := range to {
		q.SetLink(from, id, link)
	}
}

func (q quorum) setAllLinks(link localzk.Link) {
	all := append([]int{q.leader}, q.followers...)
	for i, from := range all {
		q.setLinks(from, slices.Concat(all[:i], all[i+1:]), link)
	}
}

// The leader proposes a create, and cannot commit it yet. The client moves to a follower, looks for its
// node in vain, and creates another.
func locksMissTheirCreate(t *testing.T, q quorum) {
	leader, follower, distant := q.Address(q.leader), q.Address(q.followers[0]), q.followers[1:]
	type victim struct {
		kind libraries.Kind
		// dir is where below the lock's path its first node goes.
		dir, path        string
		proxy            *zktest.Proxy
		lock             *libraries.Lock
		acquired         <-chan error
		retried, watched *zktest.Trap
	}
	victims := map[string]*victim{
		"mutex":           {kind: libraries.CuratorMutex},
		"rwlock":          {kind: libraries.CuratorWriter},
		"multilock":       {kind: libraries.CuratorMultiLock("a", "b"), dir: "/a"},
		"semaphore":       {kind: libraries.CuratorSemaphore(2), dir: "/locks"},
		"semaphore-mutex": {kind: libraries.CuratorSemaphoreMutex, dir: "/locks"},
		"kazoo":           {kind: libraries.KazooLock()},
	}
	for _, v := range victims {
		v.proxy, v.path = zktest.NewProxyTo(t, leader), newPath()
		v.lock = v.kind.Open(t, twice(v.proxy.Address()), longSession, v.path)
		finish(t, v.lock.Lock) // makes the directories
		finish(t, v.lock.Unlock)
	}
	tree := observe(t, leader)

	q.setLinks(q.leader, distant, localzk.Link{Held: true})
	for _, v := range victims {
		sent := v.proxy.Notice(zktest.Sent, znode.Create, v.path)
		v.acquired = waittest.Go(v.lock.Lock)
		waittest.Receive(t, sent.Reached())
		tree.wantOwners(t, v.path+v.dir) // which also queues behind the create in the leader's pipeline
		v.retried = v.proxy.Notice(zktest.Sent, znode.Create, v.path)
		v.watched = v.proxy.Notice(zktest.Answered, znode.GetData, v.path)
		v.proxy.Redirect(follower)
		v.proxy.Reset()
	}
	for _, v := range victims {
		waittest.Receive(t, v.retried.Reached())
	}
	q.setLinks(q.leader, distant, localzk.Link{})

	together(t, victims, func(t *testing.T, v *victim) {
		waittest.Receive(t, v.watched.Reached())
		wantWaiting(t, v.acquired)
		session := sessionOf(t, v.lock)
		nodes := tree.wantOwners(t, v.path+v.dir, session, session)
		if uuid := nodes[0].Name[:len("_c_")+36]; !strings.HasPrefix(nodes[1].Name, uuid) {
			t.Errorf("%v do not have one UUID", nodes)
		}
		must(t, v.lock.Cancel())
		wantErr(t, waittest.Receive(t, v.acquired), recipes.ErrCancelled)
		wantBlocked(t, v.kind, follower, v.path)
		tree.wantOwners(t, v.path+v.dir, session)
	})
}

// The leader makes a session's reads wait for its writes, even those that a follower forwarded.
func curatorFindsItsCreateAtTheLeader(t *testing.T, q quorum) {
	leader, follower, distant := q.Address(q.leader), q.Address(q.followers[0]), q.followers[1:]
	proxy, path, tree := zktest.NewProxyTo(t, follower), newPath(), observe(t, leader)
	lock := libraries.CuratorMutex.Open(t, twice(proxy.Address()), longSession, path)
	finish(t, lock.Lock) // makes the directory
	finish(t, lock.Unlock)

	q.setLinks(q.leader, distant, localzk.Link{Held: true})
	sent, listing := proxy.Notice(zktest.Sent, znode.Create, path), proxy.Notice(zktest.Sent, znode.GetChildren, path)
	acquired := waittest.Go(lock.Lock)
	waittest.Receive(t, sent.Reached())
	proxy.Redirect(leader)
	proxy.Reset()
	waittest.Receive(t, listing.Reached())
	time.Sleep(5 * moment) // for a listing that did not wait to do its harm
	q.setLinks(q.leader, distant, localzk.Link{})
	must(t, waittest.Receive(t, acquired))
	tree.wantOwners(t, path, sessionOf(t, lock))
}

// A waiter's old session gets this long under the new leader, in which the waiter has to win.
const shortSession = 8 * time.Second

// duel is a waiter with a short session, and the rival that holds the lock.
type duel struct {
	path          string
	waiter, rival *libraries.Lock
	oldSession    znode.SessionID
	acquired      <-chan error
}

func queueUp(t *testing.T, kind libraries.Kind, waiterVia *zktest.Proxy, rivalAt string) *duel {
	t.Helper()
	d := &duel{path: newPath()}
	d.rival = kind.Open(t, twice(rivalAt), longSession, d.path)
	finish(t, d.rival.Lock)
	d.waiter = kind.Open(t, twice(waiterVia.Address()), shortSession, d.path)
	watched := waiterVia.Notice(zktest.Answered, znode.GetData, d.path)
	d.oldSession, d.acquired = sessionOf(t, d.waiter), waittest.Go(d.waiter.Lock)
	waittest.Receive(t, watched.Reached())
	return d
}

func (d *duel) sessionsLost(t *testing.T) int64 {
	t.Helper()
	lost, err := d.waiter.SessionsLost()
	must(t, err)
	return lost
}

func (d *duel) awaitLoss(t *testing.T) {
	t.Helper()
	waittest.Until(t, "the waiter to lose its session", func() bool { return d.sessionsLost(t) > 0 })
}

// wantDoubleHold goes on from a waiter that has lost a session which the ensemble still keeps.
func (d *duel) wantDoubleHold(t *testing.T, address string) {
	t.Helper()
	finish(t, d.rival.Unlock)
	must(t, waittest.Receive(t, d.acquired))
	session, lost, tree := sessionOf(t, d.waiter), d.sessionsLost(t), observe(t, address)
	if session == d.oldSession {
		t.Fatal("the waiter still has its old session")
	}
	tree.wantOwners(t, d.path, d.oldSession)

	finish(t, d.rival.Lock) // once the old session has expired
	tree.wantOwners(t, d.path, sessionOf(t, d.rival))
	if sessionOf(t, d.waiter) != session || d.sessionsLost(t) != lost {
		t.Error("the waiter lost another session while it held the lock")
	}
}

// The quorum is lost for longer than the session, which Curator gives up and the next leader renews.
func curatorOutwaitsItsSession(t *testing.T, q quorum) {
	address, duels := q.Address(q.leader), map[string]*duel{}
	for name, kind := range map[string]libraries.Kind{"mutex": libraries.CuratorMutex, "rwlock": libraries.CuratorWriter} {
		kind.Retries = 29 // three outlast only a quick election
		duels[name] = queueUp(t, kind, zktest.NewProxyTo(t, address), address)
	}
	q.setAllLinks(localzk.Link{Reset: true})
	for _, d := range duels {
		d.awaitLoss(t)
	}
	q.setAllLinks(localzk.Link{})
	together(t, duels, func(t *testing.T, d *duel) { d.wantDoubleHold(t, address) })
}

// kazoo never gives a session up. But a leader that is cut off says that it has expired, and cannot commit that.
func kazooBelievesADeposedLeader(t *testing.T, q quorum) {
	proxy, follower := zktest.NewProxyTo(t, q.Address(q.leader)), q.Address(q.followers[0])
	d := queueUp(t, libraries.KazooLock(), proxy, follower)
	q.setLinks(q.leader, q.followers, localzk.Link{Held: true})
	proxy.Cut()
	time.Sleep(shortSession * 5 / 4) // nothing shows an expiry that is not committed
	proxy.Heal()
	d.awaitLoss(t)

	proxy.Cut() // refused connections would lengthen kazoo's pauses
	q.setLinks(q.leader, q.followers, localzk.Link{Reset: true})
	waittest.Until(t, "a new leader", func() bool {
		return slices.ContainsFunc(q.followers, func(id int) bool { return q.Status(id).Mode == localzk.Leading })
	})
	proxy.Redirect(follower)
	proxy.Heal()
	d.wantDoubleHold(t, follower)
}
