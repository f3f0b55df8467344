package sim

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

var ensembleSizes = []int{1, 2, 3, 4, 5, 7, 15}

func searchWithFlaw(t *testing.T, servers int, seeds int64, flaw ensemble.Flaw) (*scenario.Result, error) {
	t.Helper()
	s := scenario.Default("fenced")
	s.Servers, s.Seeds = servers, seeds
	if flaw != ensemble.NoFlaw {
		s.Property = history.Herd // the lock is not what is on trial
	}
	simulation, err := New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	simulation.flaw = flaw
	return simulation.Search(t.Context())
}

func TestTheEnsembleKeepsItsInvariants(t *testing.T) {
	for _, servers := range ensembleSizes {
		result, err := searchWithFlaw(t, servers, short.Seeds(int64(6000/servers)), ensemble.NoFlaw)
		if err != nil || result.Verdict != history.Pass {
			t.Errorf("%d servers: %v, %+v", servers, err, result)
		}
	}
}

func TestObserversKeepTheInvariants(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {2, 3}, {3, 1}, {15, 15}} {
		s := scenario.Default("fenced")
		s.Servers, s.Observers = size[0], size[1]
		s.Seeds = short.Seeds(int64(2000 / s.Members()))
		simulation, err := New(s, locks.All())
		if err != nil {
			t.Fatal(err)
		}
		if result, err := simulation.Search(t.Context()); err != nil || result.Verdict != history.Pass {
			t.Errorf("servers and observers %v: %v, %+v", size, err, result)
		}
	}
}

func TestLostSitesKeepTheInvariants(t *testing.T) {
	s := scenario.Default("fenced")
	s.Servers, s.Observers, s.Preset, s.Sites.PreferOwn = 5, 2, scenario.Regions, true
	s.Faults, s.Seeds = faults.Set{faults.LoseSite, faults.CrashServer, faults.RestartClient}, short.Seeds(400)
	simulation, err := New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	if result, err := simulation.Search(t.Context()); err != nil || result.Verdict != history.Pass {
		t.Errorf("%v, %+v", err, result)
	}
}

func TestTheMonitorCatchesABrokenProtocol(t *testing.T) {
	for name, flaw := range map[string]ensemble.Flaw{
		"vote order": ensemble.RankByIDAlone, "short quorum": ensemble.ShortQuorum, "ack before fsync": ensemble.AckBeforeFsync,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := searchWithFlaw(t, 3, 20_000, flaw)
			for _, safety := range []string{"a committed write is lost", "committed logs differ", "second leader"} {
				if err != nil && strings.Contains(err.Error(), safety) {
					return
				}
			}
			t.Errorf("got %v, want a breach of safety", err)
		})
	}
}

// scribbler is no lock: it makes conditional writes to one node, and logs them for porcupine.
type scribbler struct {
	c   recipes.Client
	log *writeLog
}

type writeLog struct {
	operations []porcupine.Operation
	clock      int64
}

// writeOutcome is the node's new version, or one of these.
type writeOutcome int32

const refused, unknown writeOutcome = -1, -2

func (s scribbler) Acquire(recipes.Limit) error {
	log, version := s.log, int32(-1)
	if _, stat, err := s.c.Get("/register"); err == nil && s.c.Rand(2) == 0 {
		version = stat.Read().Version
	}
	// A client may crash in the call, so the write is logged as unknown first.
	log.clock++
	i := len(log.operations)
	log.operations = append(log.operations, porcupine.Operation{Input: version, Call: log.clock, Output: unknown, Return: math.MaxInt64})
	stat, err := s.c.Set("/register", nil, version)
	log.clock++
	switch op := &log.operations[i]; {
	case err == nil:
		op.Output, op.Return = writeOutcome(stat.Read().Version), log.clock
	case errors.Is(err, zk.ErrBadVersion):
		op.Output, op.Return = refused, log.clock
	}
	return nil
}

func (s scribbler) Release() error { return s.Acquire(recipes.Limit{}) }

var versionedRegister = porcupine.Model{
	Init: func() any { return int32(0) },
	Step: func(state, input, output any) (bool, any) {
		now, wanted, outcome := state.(int32), input.(int32), output.(writeOutcome)
		if wanted != -1 && wanted != now {
			return outcome == refused || outcome == unknown, now
		}
		return outcome == writeOutcome(now+1) || outcome == unknown, now + 1
	},
}

func TestWritesAreLinearizable(t *testing.T) {
	var log *writeLog
	recipe := recipes.Recipe{Name: "scribbler", Profile: recipes.Java, New: func(c recipes.Client, _ string) (recipes.Lock, error) {
		if _, err := c.Create("/register", nil, zk.FlagPersistent); err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return nil, err
		}
		return scribbler{c, log}, nil
	}}
	r := &engine.Run{}
	defer r.Harness.Close()
	outcomes := map[writeOutcome]int{}
	for _, servers := range ensembleSizes {
		s := scenario.Default(recipe.Name)
		s.Servers = servers
		config, err := runconfig.New(s, []recipes.Recipe{recipe})
		if err != nil {
			t.Fatal(err)
		}
		for seed := range short.Seeds(int64(3000 / servers)) {
			log = &writeLog{}
			if _, err := r.Simulate(t.Context(), engine.Case{Config: config, Seed: seed}, engine.VerdictOnly); err != nil {
				t.Fatal(err)
			}
			if !porcupine.CheckOperations(versionedRegister, log.operations) {
				t.Fatalf("%d servers, seed %d: not linearizable: %v", servers, seed, log.operations)
			}
			for _, op := range log.operations {
				outcomes[min(op.Output.(writeOutcome), 0)]++
			}
		}
	}
	if len(outcomes) != 3 {
		t.Errorf("writes should succeed, be refused and be in doubt; got %v", outcomes)
	}
	// The model must notice a write that was acknowledged and then lost.
	lost := []porcupine.Operation{
		{Input: int32(-1), Call: 1, Output: writeOutcome(1), Return: 2}, {Input: int32(-1), Call: 3, Output: writeOutcome(1), Return: 4},
	}
	if porcupine.CheckOperations(versionedRegister, lost) {
		t.Error("the model accepts a lost write")
	}
}
