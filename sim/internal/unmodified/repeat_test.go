package unmodified_test

import (
	"context"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zkconn"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

var timing = scenario.Timing{Tick: 200 * time.Millisecond, InitLimit: 10, SyncLimit: 5, Session: 1600 * time.Millisecond}

// checkOf makes the check of a lock on go-zookeeper.
func checkOf(build func(*zk.Conn, <-chan zk.Event) (unmodified.Locker, error)) *unmodified.Check {
	s := scenario.Default("lock")
	s.Clients, s.Rounds, s.Workers, s.Timing, s.Vary = 2, 1, 4, timing, scenario.Vary{}
	return &unmodified.Check{Scenario: s, Recipe: recipes.Recipe{Name: "lock"}, Build: func(e unmodified.Endpoint) (unmodified.Built, error) {
		conn, events, err := zk.Connect(e.Servers, timing.Session, zk.WithLogger(log.New(io.Discard, "", 0)))
		if err != nil {
			return unmodified.Built{}, err
		}
		locker, err := build(conn, events)
		return unmodified.Built{Locker: locker, Close: conn.Close}, err
	}}
}

func careful(conn *zk.Conn, events <-chan zk.Event) (unmodified.Locker, error) {
	lock, err := zkconn.New(conn, events).NewLock(locks.Fenced(), "/lock")
	return struct{ unmodified.Locker }{lock}, err // with no limit that could run out, each acquire comes to its release
}

// saved is a failure as a search would have saved it.
func saved(id scenario.FailureID, plan ...faults.Fault) *scenario.Counterexample {
	c := &scenario.Counterexample{Property: id.Property(), ID: id, Scenario: checkOf(nil).Scenario, Seed: new(int64(1)), Faults: plan}
	for _, f := range plan {
		c.Steps = append(c.Steps, scenario.Step{Kind: scenario.Fault, Fault: f.Kind})
	}
	return c
}

func dropAt(call faults.Call, nth int) faults.Fault {
	return faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Client: 1, Call: call, Nth: nth, When: faults.Before}}
}

func expectRepeat(t *testing.T, ctx context.Context, c *unmodified.Check, p unmodified.Repeat, verdict history.Verdict, says ...string) {
	t.Helper()
	result, err := c.Repeat(ctx, p)
	if err != nil {
		t.Fatal(err)
	}
	text := reports.Text(result, "")
	t.Log(text)
	if result.Verdict != verdict {
		t.Errorf("the verdict is not %s", verdict)
	}
	for _, want := range says {
		if !strings.Contains(text, want) {
			t.Errorf("it does not say %q", want)
		}
	}
}

// greedy makes a node, and looks at no other.
type greedy struct{ conn *zk.Conn }

func (g greedy) Lock() error {
	_, err := g.conn.Set("/", nil, -1)
	return err
}

func (greedy) Unlock() error { return nil }

func TestASavedFailureIsRepeatedAndCounted(t *testing.T) {
	short.Skip(t)
	noLock := func(conn *zk.Conn, _ <-chan zk.Event) (unmodified.Locker, error) { return greedy{conn}, nil }
	doubleHold := func(id scenario.FailureID, plan ...faults.Fault) unmodified.Repeat {
		c := saved(id, plan...)
		c.Scenario.Timing.Hold = 300 * time.Millisecond
		return unmodified.Repeat{Saved: c, Times: 4}
	}
	for name, test := range map[string]func(*testing.T){
		"the same cause": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(noLock), doubleHold("exclusion/no-node"), history.Fail, "lock, came back in 4 of 4 repeats\n", "holds the lock")
		},
		"another cause": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(noLock), doubleHold("exclusion/did-not-wait"), history.Fail, "id:     exclusion/no-node", "did not come back with that cause")
		},
		"another property": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(noLock), doubleHold("orphan/release-failed"), history.Pass, "no orphan failure", "also met exclusion/no-node")
		},
		"a fixed lock": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(careful), doubleHold("exclusion/no-node", dropAt(faults.Delete, 1)), history.Pass,
				"no exclusion failure in 4 repeats of the saved run", "drop 4")
		},
		"a fault that never strikes": func(t *testing.T) {
			expectRepeat(t, t.Context(), checkOf(careful), doubleHold("exclusion/no-node", dropAt(faults.Delete, 99)), history.Inconclusive, "the fault drop never struck")
		},
		"an interruption": func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			p := doubleHold("exclusion/no-node")
			p.Times, p.Progress = 100, func(int64) { stop() }
			expectRepeat(t, ctx, checkOf(careful), p, history.Inconclusive, "of 100 repeats")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
