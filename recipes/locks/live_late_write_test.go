//go:build live

// These stories settle when a write that was lost with its connection can still take effect.

package locks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

// roamer is a session that can be sent from server to server.
type roamer struct {
	*zk.Conn
	proxy *zktest.Proxy
}

func roam(t *testing.T, server string) roamer {
	proxy := zktest.NewProxyTo(t, server)
	return roamer{observe(t, proxy.Address()).conn, proxy}
}

// leaveFor breaks the connection, and returns once the client has noticed.
func (r roamer) leaveFor(t *testing.T, server string) {
	r.proxy.Cut()
	r.proxy.Reset()
	waittest.Until(t, "a disconnection", func() bool { return r.State() != zk.StateHasSession })
	r.proxy.Redirect(server)
	r.proxy.Heal()
}

func (r roamer) awaitSession(t *testing.T) {
	waittest.Until(t, "a session", func() bool { return r.State() == zk.StateHasSession })
}

func existsAfterSync(t *testing.T, conn *zk.Conn, path string) bool {
	t.Helper()
	_, err := conn.Sync(path)
	must(t, err)
	exists, _, err := conn.Exists(path)
	must(t, err)
	return exists
}

// The client writes through a new leader, hears nothing from it, and goes back to the old one.
func aSyncMissesALostWrite(t *testing.T, q quorum) {
	old, path := q.Address(q.leader), newPath()
	client := roam(t, old)
	q.setLinks(q.leader, q.followers, localzk.Link{Held: true})
	for _, id := range q.followers {
		q.SetLink(id, q.leader, localzk.Link{Held: true})
		q.Kill(id)
	}
	for _, id := range q.followers {
		must(t, q.Restart(id))
	}
	waittest.Until(t, "a new leader", func() bool {
		return !slices.ContainsFunc(q.followers, func(id int) bool {
			return !slices.Contains([]localzk.Mode{localzk.Leading, localzk.Following}, q.Status(id).Mode)
		})
	})
	current := q.Address(q.followers[0])
	client.leaveFor(t, current)
	client.awaitSession(t)
	answered := client.proxy.Hold(zktest.Answered, znode.Create, path)
	created := waittest.Go(func() error {
		_, err := client.Create(path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		return err
	})
	waittest.Receive(t, answered.Reached())
	client.leaveFor(t, old)
	wantErr(t, waittest.Receive(t, created), zk.ErrConnectionClosed)
	client.awaitSession(t)
	if seen, there := existsAfterSync(t, client.Conn, path), existsAfterSync(t, observe(t, current).conn, path); seen || !there {
		t.Errorf("the client sees its node: %t; it is there: %t", seen, there)
	}
}

// A leader queues a forwarded write, but moves a session at once. So a client that goes back to a
// follower that was stalled can let in a write which it sent there before its later ones.
func aLostCreateOvertakesLaterWrites(t *testing.T, q quorum) {
	const tries = 15 // it is a race between two of the leader's threads
	for range tries {
		if fencedLeavesANode(t, q) {
			return
		}
	}
	t.Errorf("no lost create took effect in %d tries", tries)
}

func fencedLeavesANode(t *testing.T, q quorum) bool {
	stalled, path := q.followers[0], newPath()
	proxy := zktest.NewProxyTo(t, q.Address(stalled))
	conn, events := dial(t, proxy.Address())
	client := zkconn.New(conn, events)
	defer client.Close()
	lock, err := client.NewLock(locks.Fenced(), path)
	must(t, err)
	finish(t, lock.Lock) // makes the directory
	finish(t, lock.Unlock)

	q.SetLink(stalled, q.leader, localzk.Link{Held: true})
	sent := proxy.Notice(zktest.Sent, znode.Create, path)
	acquired := waittest.Go(lock.Lock)
	waittest.Receive(t, sent.Reached())
	time.Sleep(moment) // nothing shows that the follower has forwarded it
	proxy.Redirect(q.Address(q.followers[1]))
	proxy.Reset()
	must(t, waittest.Receive(t, acquired))
	finish(t, lock.Unlock)

	proxy.Redirect(q.Address(stalled))
	proxy.Reset()
	waittest.Until(t, "a handshake", func() bool { return conn.State() == zk.StateConnected })
	time.Sleep(moment)
	q.SetLink(stalled, q.leader, localzk.Link{})
	return len(observer{conn}.nodes(t, path)) > 0
}
