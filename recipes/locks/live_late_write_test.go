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

// A leader queues a forwarded write, but moves a session at once. So a handshake at a follower that is stalled lets in a write
// which was sent there before the session's later ones. Beside fenced, the session makes a plain create, which shows when the race is won.
func aLostCreateOvertakesLaterWrites(t *testing.T, q quorum) {
	const tries = 15 // it is a race between two of the leader's threads
	for _, silent := range []bool{false, true} {
		won := false
		for try := 0; try < tries && !won; try++ {
			won = stageTheRace(t, q, silent)
		}
		if !won {
			t.Errorf("silent %t: no lost create took effect in %d tries", silent, tries)
		}
	}
}

// stageTheRace makes the handshake last or, if silent, first. It fails the test if fenced leaves a node.
func stageTheRace(t *testing.T, q quorum, silent bool) (won bool) {
	stalled, other, path, plain := q.followers[0], q.followers[1], newPath(), newPath()
	proxy := zktest.NewProxyTo(t, q.Address(stalled))
	conn, events := dial(t, proxy.Address())
	client := zkconn.New(conn, events)
	defer client.Close()
	lock, err := client.NewLock(locks.Fenced(), path)
	must(t, err)
	finish(t, lock.Lock) // makes the directory
	finish(t, lock.Unlock)
	moveTo := func(server int) {
		proxy.Redirect(q.Address(server))
		proxy.Reset()
	}
	greetStalled := func() {
		moveTo(stalled)
		waittest.Until(t, "a handshake", func() bool { return conn.State() == zk.StateConnected })
		time.Sleep(moment)
	}

	q.SetLink(stalled, q.leader, localzk.Link{Held: true})
	// The plain create goes first, so if it wins the race, fenced's create does too.
	sent := proxy.Notice(zktest.Sent, znode.Create, plain)
	go conn.Create(plain, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)) //nolint:errcheck // its reply is lost
	waittest.Receive(t, sent.Reached())
	sent = proxy.Notice(zktest.Sent, znode.Create, path)
	acquired := waittest.Go(lock.Lock)
	waittest.Receive(t, sent.Reached())
	time.Sleep(moment) // nothing shows that the follower has forwarded them
	if silent {
		greetStalled()
	}
	moveTo(other)
	must(t, waittest.Receive(t, acquired))
	finish(t, lock.Unlock)
	if !silent {
		greetStalled()
	}
	q.SetLink(stalled, q.leader, localzk.Link{})

	// A new session at that follower is behind all that was held up.
	witness := observe(t, q.Address(stalled))
	if left := witness.nodes(t, path); len(left) > 0 {
		t.Errorf("fenced leaves %v", left)
	}
	return existsAfterSync(t, witness.conn, plain)
}
