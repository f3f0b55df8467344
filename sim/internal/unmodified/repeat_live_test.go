//go:build live

package unmodified_test

import (
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/realzk"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// stock makes the directory first, so that a client's second create is always that of its node.
func stock(conn *zk.Conn, _ <-chan zk.Event) (unmodified.Locker, error) {
	if _, err := conn.Create("/lock", nil, 0, zk.WorldACL(zk.PermAll)); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return nil, err
	}
	return &lockEach{conn: conn}, nil
}

// lockEach makes a zk.Lock for each hold, since one whose release has failed refuses every later acquire.
type lockEach struct {
	conn *zk.Conn
	held *zk.Lock
}

func (l *lockEach) Lock() error {
	l.held = zk.NewLock(l.conn, "/lock", zk.WorldACL(zk.PermAll))
	return l.held.Lock()
}

func (l *lockEach) Unlock() error { return l.held.Unlock() }

func TestLiveFailuresComeBackOnRealServers(t *testing.T) {
	zktest.Need(t)
	cluster, err := realzk.Local(t.Context(), 3, 0, timing)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	onCluster := func(c *scenario.Counterexample) unmodified.Repeat {
		return unmodified.Repeat{Saved: c, Times: 2, Cluster: cluster}
	}
	longHolds := func(c *scenario.Counterexample) unmodified.Repeat {
		c.Scenario.Rounds, c.Scenario.Timing.Hold = 2, 400*time.Millisecond
		return onCluster(c)
	}
	orphan := saved("orphan/release-failed", dropAt(faults.Delete, 1))
	// The lock's next call waits out the outage, and goes on a new session. It may also be lost with the connection, so this is repeated more.
	made := &faults.Step{Client: 1, Call: faults.Create, Nth: 2, When: faults.Replied}
	doubleHold := longHolds(saved("exclusion/node-of-earlier-session",
		faults.Fault{Kind: faults.Expire, Client: 1, Step: made}, faults.Fault{Kind: faults.Drop, Client: 1, Step: made},
		faults.Fault{Kind: faults.Outage, Client: 1, Step: made, For: 200 * time.Millisecond, Silent: true}))
	doubleHold.Times = 8
	for name, test := range map[string]func(*testing.T){
		"orphan": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(stock), onCluster(orphan), history.Fail, "came back in 2 of 2 repeats on real ZooKeeper", "orphan/release-failed")
		},
		"no orphan": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(careful), onCluster(orphan), history.Pass, "2 repeats of the saved run on real ZooKeeper", "drop 2")
		},
		"double hold": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(stock), doubleHold, history.Fail, "node-of-earlier-session")
		},
		"a holder that expires is stale": func(t *testing.T) {
			atHold := faults.Fault{Kind: faults.Expire, Client: 1, Step: &faults.Step{Client: 1, Call: faults.Hold, Nth: 1}}
			expectRepeat(t, t.Context(), checkOf(careful), longHolds(saved("exclusion/node-of-earlier-session", atHold)), history.Pass, "expire 2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
