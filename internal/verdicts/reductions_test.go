package verdicts

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes/scenario"
)

// TestReductionsKeepTheVerdictsOfGeneratedLocks has each lock explored with each reduction off, for all properties and for each that it may break.
func TestReductionsKeepTheVerdictsOfGeneratedLocks(t *testing.T) {
	e := chooseEffort()
	for seed := *firstLock; seed < *firstLock+e.locks; seed++ {
		d := generate(seed)
		t.Run(fmt.Sprintf("%d:%v", seed, d), func(t *testing.T) {
			t.Parallel()
			s := defaults(d.recipe())
			s.Clients, s.Rounds, s.MaxFaults, s.Timeout, s.MaxMemory = 2, 1, 0, e.exploreTime/2, 1024
			if *lockCount > 0 {
				s.MaxFaults = 1
			}
			compared := 0
			for _, s.Property = range append(all[history.Property](""), d.breaks()...) {
				reduced := exploreWithout(t, d, s)
				if reduced == history.Inconclusive {
					continue
				}
				for _, r := range model.Reductions() {
					if plain := exploreWithout(t, d, s, r); plain == reduced {
						compared++
					} else if plain != history.Inconclusive {
						t.Errorf("property %q: %s, but without %s: %s", s.Property, reduced, r, plain)
					}
				}
			}
			if t.Logf("%d searches agree", compared); compared == 0 {
				t.Skip("no search reached a verdict in the time")
			}
		})
	}
}

func exploreWithout(t *testing.T, d design, s scenario.Scenario, without ...model.Reduction) history.Verdict {
	exploration, err := model.New(s, all(d.recipe()))
	if err != nil { // the property does not apply, or explore cannot judge it
		return history.Inconclusive
	}
	exploration.Without = without
	result, err := exploration.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result.Verdict
}
