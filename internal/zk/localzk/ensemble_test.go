//go:build live

package localzk_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/localzk"
)

var trio = localzk.Config{Servers: 3, Tick: 200 * time.Millisecond, InitLimit: 20, SyncLimit: 8}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaitLeader waits for one of the servers to lead, and returns it and the rest.
func awaitLeader(t *testing.T, e *localzk.Ensemble, ids ...int) (leader int, rest []int) {
	t.Helper()
	var i int
	waittest.Until(t, fmt.Sprint("one of ", ids, " leads"), func() bool {
		i = slices.IndexFunc(ids, func(id int) bool { return e.Status(id).Mode == localzk.Leading })
		return i >= 0
	})
	return ids[i], slices.Concat(ids[:i], ids[i+1:])
}

func TestACutLeaderIsReplacedAndRejoins(t *testing.T) {
	e := zktest.Ensemble(t, trio)
	for _, c := range []struct {
		name    string
		out, in localzk.Link
	}{
		{"reset", localzk.Link{Reset: true}, localzk.Link{}},
		{"silent", localzk.Link{Held: true}, localzk.Link{Held: true}},
		{"mute", localzk.Link{Held: true}, localzk.Link{}},
		{"deaf", localzk.Link{}, localzk.Link{Held: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			old, rest := awaitLeader(t, e, 1, 2, 3)
			link := func(out, in localzk.Link) {
				for _, id := range rest {
					e.SetLink(old, id, out)
					e.SetLink(id, old, in)
				}
			}
			link(c.out, c.in)
			waittest.Until(t, "the leader quits", func() bool { return e.Status(old).Mode == localzk.Looking })
			if c.out != (localzk.Link{}) { // one that is still heard can win votes, and stall the others
				awaitLeader(t, e, rest...)
			}
			for range 25 {
				if mode := e.Status(old).Mode; mode != localzk.Looking {
					t.Fatalf("server %d is %v across the cut", old, mode)
				}
				time.Sleep(20 * time.Millisecond)
			}
			link(localzk.Link{}, localzk.Link{})
			check(t, e.AwaitServing(t.Context()))
		})
	}
}

func TestARestartedEnsembleGoesOnFromItsData(t *testing.T) {
	e := zktest.Ensemble(t, trio)
	leader, _ := awaitLeader(t, e, 1, 2, 3)
	before := e.Status(leader).Zxid >> 32
	for id := 1; id <= 3; id++ {
		e.Kill(id)
		if mode := e.Status(id).Mode; mode != localzk.Down {
			t.Fatalf("server %d is %v after Kill", id, mode)
		}
	}
	check(t, errors.Join(e.Restart(1), e.Restart(2), e.AwaitServing(t.Context())))
	leader, _ = awaitLeader(t, e, 1, 2)
	if after := e.Status(leader).Zxid >> 32; before == 0 || after <= before {
		t.Errorf("epoch %d followed epoch %d", after, before)
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	zktest.Need(t)
	c := trio
	c.Properties = []string{"zookeeper.serverCnxnFactory=no.such.Factory"}
	_, err := localzk.Start(t.Context(), c)
	if err == nil || !strings.Contains(err.Error(), " died ") || !strings.Contains(err.Error(), "no.such.Factory") {
		t.Fatalf("got %v", err)
	}
	t.Log(err)
}

func TestATakenPortIsReplaced(t *testing.T) {
	zktest.Need(t)
	// Of two servers, the second leads, so it needs all three of its ports.
	for name, nth := range map[string]int{"client": 4, "quorum": 5, "election": 6} {
		t.Run(name, func(t *testing.T) {
			e, reserved, err := localzk.StartRobbed(t.Context(), localzk.Config{Servers: 2}, nth)
			check(t, err)
			check(t, e.Close())
			if reserved != 12 {
				t.Errorf("%d ports were reserved, want two sets of 6", reserved)
			}
		})
	}
}

func TestACancelledStartLeavesNothing(t *testing.T) {
	zktest.Need(t)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := localzk.Start(ctx, trio); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestZooKeeperHomeMayBeRelativeAndHaveSpaces(t *testing.T) {
	zktest.Need(t)
	jars, err := filepath.Glob("/usr/share/java/zookeeper.jar")
	if home := os.Getenv("ZOOKEEPER_HOME"); home != "" && filepath.Clean(home) != "/usr/share/zookeeper" {
		homebrew, _ := filepath.Glob(filepath.Join(home, "libexec", "lib", "*.jar"))
		jars, err = filepath.Glob(filepath.Join(home, "lib", "*.jar"))
		jars = append(jars, homebrew...)
	}
	check(t, err)
	t.Chdir(t.TempDir())
	check(t, os.MkdirAll("apache zookeeper/lib", 0o700))
	for _, jar := range jars {
		check(t, os.Symlink(jar, filepath.Join("apache zookeeper/lib", filepath.Base(jar))))
	}
	t.Setenv("ZOOKEEPER_HOME", "apache zookeeper")
	if mode := zktest.Ensemble(t, localzk.Config{Servers: 1}).Status(1).Mode; mode != localzk.Leading {
		t.Errorf("a standalone server is %v", mode)
	}
}
