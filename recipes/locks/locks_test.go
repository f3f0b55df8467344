package locks_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// seeds is how many of n seeds to run: a tenth under -short.
func TestEveryLockButTheTutorialsWorksWithoutFaults(t *testing.T) {
	for _, recipe := range locks.All() {
		for threads := 1; threads <= 2 && recipe.Name != "tutorial"; threads++ {
			recipe.Cancellable = recipe.Cancellable && recipe.Permits == 0 // see the next test
			s := searchtest.Of(recipe.Name, "none", "", recipe)
			s.Threads = threads
			s.MustPass(t, short.Seeds(300))
		}
	}
}

// An interrupt that lands while the inner mutex is being released loses the lease just won.
func TestAnInterruptedCuratorSemaphoreLeaksItsLease(t *testing.T) {
	searchtest.Of("curator-semaphore", "none", "").MustFail(t, "FAIL  orphan", "-lease-", "(cancelled)")
}

func TestNodeNames(t *testing.T) {
	const n, uuid, hex = `\d{10}`, `_c_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-`, `[0-9a-f]{32}`
	for name, pattern := range map[string]string{
		"fenced": "_c_" + hex + "-lock-" + n, "go-zookeeper": "_c_" + hex + "-lock-" + n, "kazoo": hex + "__lock__" + n,
		"textbook": "seq-" + n, "tutorial": "seq-" + n, "single-node": "lock",
		"curator-mutex": uuid + "lock-" + n, "curator-rwlock": uuid + "__(READ|WRIT)__" + n,
		"curator-multilock": "[ab]/" + uuid + "lock-" + n,
		"curator-semaphore": "(locks/" + uuid + "lock|leases/" + uuid + "lease)-" + n,
	} {
		s := searchtest.Of(name, "none", "")
		s.Seeds, s.Clients = 1, 1 // the tutorial's lock may fail to be built beside a rival
		made := 0
		for _, step := range s.Whole(t).Run.Steps {
			if step = step.Unguarded(); step.Kind == scenario.Serve && step.Call.Ephemeral() && step.Outcome.Err == znode.OK {
				if made++; !regexp.MustCompile("^/locks/" + pattern + "$").MatchString(step.Outcome.Path) {
					t.Errorf("%s makes %s", name, step.Outcome.Path)
				}
			}
		}
		if made == 0 {
			t.Errorf("%s makes no node", name)
		}
	}
}

func TestFencedSurvivesEverything(t *testing.T) {
	for _, workload := range []string{"hold", "counter", "tickets", "orders"} {
		s := searchtest.Of("fenced", "all,sequence-limit", "")
		s.Workload = workload
		s.MustPass(t, short.Seeds(2500))
		s.Threads, s.Clients = 2, 2
		s.MustPass(t, short.Seeds(500))
	}
}

func TestTextbook(t *testing.T) {
	searchtest.Of("textbook", "expire", "").MustPass(t, short.Seeds(2000))
	searchtest.Of("textbook", "drop", "").MustFail(t, "FAIL  orphan", "leaves /locks/seq-")
}

func TestCuratorWinsOnItsPreviousSessionsNode(t *testing.T) {
	searchtest.Of("curator-mutex", "", history.Exclusion).MustFail(t, "opens a new session while its old one lives on", "old session expires")
	if result := searchtest.Of("curator-mutex", "expire", "").MustPass(t, short.Seeds(2000)); result.StaleOverlaps == 0 {
		t.Error("an expired holder never overlaps the next")
	}
}

func TestGoZookeeperHasBothOfItsBugs(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches for a rare failure")
	}
	searchtest.Of("go-zookeeper", "drop", history.Orphan).MustFail(t, "after its acquire failed")
	searchtest.Of("go-zookeeper", "", history.Exclusion).MustFind(t, func(r *scenario.Result) bool {
		listing, own := lastListing(r.Run)
		return !slices.Contains(listing, own)
	})
}

// lastListing returns what the client that acted last had last listed, and the name of its last node.
func lastListing(run *scenario.Run) (listing []string, own string) {
	last := run.Steps[len(run.Steps)-1].Client
	for _, step := range run.Steps {
		switch {
		case step.Kind != scenario.Serve || step.Client != last || step.Outcome.Err != znode.OK:
		case step.Call.Op == znode.GetChildren:
			listing = step.Outcome.Children
		case step.Call.Ephemeral():
			_, own = znode.Split(step.Outcome.Path)
		}
	}
	return listing, own
}

func TestMultiLocksInOppositeOrdersDeadlock(t *testing.T) {
	searchtest.Of("curator-multilock,curator-multilock-reversed", "none", "").MustFail(t, "FAIL  progress", "waits on /locks/a/", "waits on /locks/b/")
}

func TestReadersShareAndWritersDowngrade(t *testing.T) {
	var shared, downgraded bool
	for seed := range int64(50) {
		s := searchtest.Of("curator-rwlock", "none", "")
		s.Seed, s.Seeds = seed, 1
		holders := map[history.Mode]map[string]bool{history.Shared: {}, history.Exclusive: {}}
		for _, e := range s.Whole(t).Run.History {
			if e.F == history.Acquire && e.Type == history.OK {
				holders[e.Mode][e.Process] = true
			} else if e.F == history.Release {
				delete(holders[e.Mode], e.Process)
			}
			shared = shared || len(holders[history.Shared]) > 1
			downgraded = downgraded || holders[history.Shared][e.Process] && holders[history.Exclusive][e.Process]
		}
	}
	if !shared || !downgraded {
		t.Errorf("readers shared: %t; a writer downgraded: %t", shared, downgraded)
	}
}
