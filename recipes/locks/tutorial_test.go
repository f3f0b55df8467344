package locks_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// Each of these bugs of the tutorial's programs has been seen on a real ensemble.

func tutorialWith(workload, kinds string, property history.Property) searchtest.Search {
	s := searchtest.Of("tutorial", kinds, property)
	s.Workload = workload
	return s
}

func TestTutorialLockBugs(t *testing.T) {
	// The orders workload builds a new lock for each request, which keeps the spent latch out of it.
	for name, test := range map[string]struct {
		search  searchtest.Search
		phrases []string
	}{
		"wakes without listing again": {tutorialWith("orders", "expire", history.Exclusion), []string{"session expires", "both hold"}},
		"predecessor vanishes":        {tutorialWith("hold", "none", history.Orphan), []string{"node does not exist"}},
		"the latch is spent":          {tutorialWith("hold", "none", history.Exclusion), []string{"both hold"}},
		"race to create the root":     {tutorialWith("hold", "none", history.Panic), []string{"build its lock", "already exists"}},
		"a waiter ignores Expired":    {tutorialWith("hold", "expire", history.Progress), []string{"handle whose session has expired"}},
		"a create's reply is lost":    {tutorialWith("orders", "drop", history.Orphan), []string{"reply is lost", "connection closed"}},
		"shares a path with Curator":  {mixedOrders("tutorial,curator-mutex"), []string{"both hold"}},
	} {
		t.Run(name, func(t *testing.T) { test.search.MustFail(t, test.phrases...) })
	}
	tutorialWith("orders", "none", history.Exclusion).MustPass(t, short.Seeds(500))
}

func mixedOrders(pair string) searchtest.Search {
	s := searchtest.Of(pair, "none", history.Exclusion)
	s.Workload = "orders"
	return s
}

func TestTutorialHoldsWithoutItsNode(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches for a rare failure")
	}
	for _, others := range []int{1, 2} {
		tutorialWith("orders", "delete-node", history.Exclusion).MustFind(t, func(r *scenario.Result) bool {
			listing, own := lastListing(r.Run)
			return len(listing) == others && !slices.Contains(listing, own)
		})
	}
}

// The tutorial asks for a session of 200 s, and gets 40.
func TestTutorialHolderIsNeverToldOfItsLoss(t *testing.T) {
	s := tutorialWith("orders", "", history.Exclusion)
	s.Clients, s.Rounds, s.Seeds, s.Timing.Session, s.Timing.Hold = 2, 1, 20, 200*time.Second, 100*time.Second
	s.Plan = faults.Plan{{Kind: faults.Outage, Client: 1, For: time.Minute, Silent: true, Step: &faults.Step{Call: faults.Hold}}}
	result := s.Whole(t)
	if stale := result.LongestStaleOverlap; result.Verdict != history.Pass || stale < 56*time.Second || stale > 61*time.Second {
		t.Errorf("%s, with a stale overlap of %v; want the rest of the hold after about 40 s", result.Verdict, stale)
	}
}

func TestTutorialWatchIsUsedUpByAnOutsideWrite(t *testing.T) {
	meddling := locks.Tutorial()
	build := meddling.New
	meddling.Name, meddling.New = "meddling", func(c recipes.Client, path string) (recipes.Lock, error) {
		c.Go(func() {
			c.Sleep(500 * time.Millisecond)
			_, _ = c.Set(path+"/seq-0000000000", nil, -1)
		})
		return build(c, path)
	}
	s := searchtest.Of("meddling", "none", history.Progress, meddling)
	s.Clients, s.Rounds, s.Timing.Hold = 2, 1, time.Second
	s.MustFail(t, "has changed", "watches no other node")
}

func TestRegistry(t *testing.T) {
	tutorialWith("registry", "none", history.Panic).MustFail(t, "throws from main", "node does not exist")
	// A refresh that is lost is made good by the next, so without faults the views converge.
	tutorialWith("registry", "none", history.Progress).MustPass(t, short.Seeds(500))
	mustTell(t, tutorialWith("registry", "none", history.Progress), "loses a refresh")

	// c1 expires for good. It stays unlisted, and its own view stands still.
	s := tutorialWith("registry", "", history.Progress)
	s.Plan = faults.Plan{{Kind: faults.Expire, Client: 1, At: time.Minute}}
	s.Timing.Hold, s.Timing.Think = time.Millisecond, time.Millisecond
	s.MustFail(t, "c1's view never converges: it sees [c1 c2 c3] online", "sees [c2 c3 c4] online")

	for _, recipe := range []string{"tutorial", "curator-mutex", "go-zookeeper", "kazoo"} {
		s := searchtest.Of(recipe, "", "")
		s.Workload = "registry-repaired"
		s.MustPass(t, short.Seeds(700))
	}
}

// mustTell looks for a run with a line that has phrase, and returns the lines from there on.
func mustTell(t *testing.T, s searchtest.Search, phrase string) []scenario.Step {
	t.Helper()
	for s.Seeds = 1; s.Seed < 100; s.Seed++ {
		steps := s.Whole(t).Run.Steps
		if i := slices.IndexFunc(steps, func(step scenario.Step) bool { return strings.Contains(step.Text, phrase) }); i >= 0 {
			return steps[i:]
		}
	}
	t.Fatalf("no run has %q", phrase)
	return nil
}

func TestTicketSeller(t *testing.T) {
	s := searchtest.Of("curator-mutex", "none", "")
	s.Workload, s.Clients, s.Threads = "tickets-unchecked", 1, 7
	s.MustFail(t, "FAIL  resource", "oversells", "goes on without the lock")
	s.Workload = "tickets"
	s.MustPass(t, short.Seeds(200))

	s.Threads = 2 // so that none times out, and the tickets run out early
	after := mustTell(t, s, "finds 0 of the tickets left")
	if !slices.ContainsFunc(after, func(step scenario.Step) bool { return step.Call != nil && step.Call.Ephemeral() }) {
		t.Error("the seller stops taking the lock once it is sold out")
	}
}

func TestTutorialShrinksToOneScreen(t *testing.T) {
	if testing.Short() {
		t.Skip("it shrinks a run of 40 clients")
	}
	s := searchtest.Of("tutorial", "", "")
	s.Clients, s.Rounds, s.Servers = 40, 6, 5
	run := s.Shrunk(t).Run
	if size := run.Size(); size.Clients > 3 || size.Faults > 1 || len(story.Lines(run.Steps)) > 15 {
		t.Errorf("shrunk only to %+v", size)
	}
}
