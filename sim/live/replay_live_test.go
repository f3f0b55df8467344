//go:build live

package live_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/sim/live"
)

// TestReplay shares one ensemble, whose leader sweeps containers all the time.
func TestReplay(t *testing.T) {
	servers := startReplayServers(t, localzk.Config{
		Servers: 3, ContainerSweep: 5 * time.Millisecond, Properties: []string{"zookeeper.forceSync=no"},
	})
	t.Run("the manual's failures", servers.testTheManualsFailures)
	t.Run("sequence numbers that start high", servers.testHighSequenceNumbers)
	t.Run("the zoo", servers.testTheZoo)
	t.Run("whole runs", servers.testWholeRuns)
	t.Run("edited files", servers.testEditedFiles)
	t.Run("an interruption", servers.testAnInterruption)
	t.Run("nothing is left", servers.testNothingIsLeft)
	t.Run("a server dies", servers.testAServerDies)
}

func exploredRun(t *testing.T, s searchtest.Search) *scenario.Run {
	t.Helper()
	s.Rounds, s.MaxFaults = model.DefaultRounds, 1
	exploration, err := model.New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	result, err := exploration.Run(t.Context())
	if err != nil || result.Verdict != history.Fail {
		t.Fatalf("the search finds no failure: %v", err)
	}
	return result.Run
}

func (r replayServers) testTheManualsFailures(t *testing.T) {
	for _, s := range []searchtest.Search{searchtest.Of("tutorial", "", ""), searchtest.Of("curator-mutex", "", history.Exclusion)} {
		r.mustReproduce(t, s, s.Shrunk(t).Run, 10)
		r.mustReproduce(t, s, exploredRun(t, s), 10)
	}
}

func (r replayServers) testHighSequenceNumbers(t *testing.T) {
	s := searchtest.Of("tutorial", "none", history.Exclusion)
	s.FirstSequence = 1500
	r.mustReproduce(t, s, s.MustFail(t, "seq-0000001501").Run, 1)
}

func (r replayServers) testTheZoo(t *testing.T) {
	for _, bug := range zoo.Bugs() {
		t.Run(bug.Flawed.Name, func(t *testing.T) {
			s := searchtest.Of(bug.Flawed.Name, "", bug.Property)
			run := s.Shrunk(t).Run
			if slices.Contains(bug.Flawed.Faults, faults.SequenceLimit) {
				r.mustNotReproduce(t, savedReplay(t, s, run), "sequence counter cannot be moved")
				return
			}
			r.mustReproduce(t, s, run, live.DefaultAttempts)
			r.mustReproduce(t, s, exploredRun(t, s), live.DefaultAttempts)
			twin := savedReplay(t, s, run, func(c *scenario.Counterexample) { c.Scenario.Recipes[0] = bug.Fixed.Name })
			twin.Attempts = 1
			r.mustNotReproduce(t, twin, "")
		})
	}
}

// Whole runs, passing or not, have what shrinking takes out: stale reads, sessions that move, sweeps.
func (r replayServers) testWholeRuns(t *testing.T) {
	for _, recipe := range locks.All() {
		for seed := range int64(6) {
			t.Run(fmt.Sprint(recipe.Name, " seed ", seed), func(t *testing.T) {
				s := searchtest.Of(recipe.Name, "all,delete-node", "")
				s.Seed, s.Seeds, s.Servers, s.Threads = seed, 1, []int{3, 1, 5}[seed%3], 1+int(seed%2)
				r.mustReproduce(t, s, s.Whole(t).Run, 1)
			})
		}
	}
}

func (r replayServers) testEditedFiles(t *testing.T) {
	s := searchtest.Of("tutorial", "none", history.Exclusion)
	run := s.Shrunk(t).Run
	listing := slices.IndexFunc(run.Steps, func(step scenario.Step) bool { return step.Outcome != nil && len(step.Outcome.Children) > 1 })
	insert := func(step scenario.Step) func(*scenario.Counterexample) {
		return func(c *scenario.Counterexample) { c.Steps = slices.Insert(c.Steps, listing, step) }
	}
	outside := func(op znode.Op, path string, session znode.SessionID) func(*scenario.Counterexample) {
		request := &znode.Request{Op: op, Path: path, Version: znode.AnyVersion}
		return insert(scenario.Step{Kind: scenario.Serve, Session: session, Call: request, Outcome: &scenario.Outcome{}})
	}
	event := &znode.Event{Type: znode.NodeDeleted, Path: "/locks"}
	for reason, edit := range map[string]func(*scenario.Counterexample){
		"the ensemble answers getChildren /locks": func(c *scenario.Counterexample) { c.Steps[listing].Outcome.Children = nil },
		"c1 is not sent the event":                insert(scenario.Step{Kind: scenario.Event, Client: 1, Conn: 1, Event: event}),
		`create /../x: "/../x" is not a path`:     outside(znode.Create, "/../x", 0),
		"closeSession: its session was never":     outside(znode.CloseSession, "", 77),
	} {
		r.mustNotReproduce(t, savedReplay(t, s, run, edit), fmt.Sprintf("diverges at step %d: %s", listing+1, reason))
	}
	r.mustNotReproduce(t, savedReplay(t, s, run, func(c *scenario.Counterexample) { c.Steps = c.Steps[:listing] }), "exclusion does not fail")
}

// meddling is the textbook lock under its own name, with something done as each client starts.
func meddling(meddle func()) recipes.Recipe {
	recipe := locks.Textbook()
	build := recipe.New
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		lock, err := build(c, path)
		meddle()
		return lock, err
	}
	return recipe
}

func (r replayServers) runMeddling(ctx context.Context, t *testing.T, meddle func()) error {
	s := searchtest.Of("textbook", "none", "")
	s.Seeds = 1
	run := s.Whole(t).Run
	s.Own = []recipes.Recipe{meddling(meddle)}
	_, err := savedReplay(t, s, run).Run(ctx, r.cluster)
	return err
}

func (r replayServers) testAnInterruption(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := r.runMeddling(ctx, t, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("once cancelled: %v", err)
	}
	err := r.runMeddling(t.Context(), t, func() { <-t.Context().Done() })
	if _, escaped := errors.AsType[*recipes.EscapeError](err); !escaped {
		t.Errorf("with a recipe that blocks: %v", err)
	}
}

func (r replayServers) testNothingIsLeft(t *testing.T) {
	conn, err := zkraw.Dialer{}.Dial(t.Context(), r.Address(1), jute.Hello{Timeout: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	children := func(path string) []string {
		reply, err := conn.Do(znode.Request{Op: znode.GetChildren, Path: path})
		if err != nil || reply.Err != znode.OK {
			t.Fatal(err, reply.Err)
		}
		return slices.DeleteFunc(reply.Node.AppendChildren(nil), func(name string) bool { return name == "zookeeper" })
	}
	if roots := children("/"); len(roots) != 1 {
		t.Errorf("the roots are %v", roots)
	} else if left := children("/" + roots[0]); len(left) > 0 {
		t.Errorf("attempts have left %v", left)
	}
}

func (r replayServers) testAServerDies(t *testing.T) {
	s := searchtest.Of("tutorial", "", "")
	run := s.Shrunk(t).Run
	victim := 1
	if r.Status(victim).Mode == localzk.Leading {
		victim++
	}
	r.Kill(victim)
	_, err := savedReplay(t, s, run, func(c *scenario.Counterexample) {
		for i := range c.Steps {
			c.Steps[i].Server = victim
		}
	}).Run(t.Context(), r.cluster)
	if err == nil || !strings.Contains(err.Error(), r.Address(victim)) {
		t.Errorf("got %v", err)
	}
}
