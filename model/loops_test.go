package model_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/reports"
)

// racer tries for one node again and again, with no Checkpoint. Its count of laps is a local variable.
type racer struct {
	base
	// wait comes between tries, and ends the acquire as a success if it reports true.
	wait func(c recipes.Client, laps int, limit recipes.Limit) (wins bool, err error)
	// won comes after the try that makes the node.
	won func(c recipes.Client, laps int)
}

func (l *racer) Acquire(limit recipes.Limit) error {
	l.node = prize
	for laps := 0; ; laps++ {
		if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			if l.won != nil {
				l.won(l.c, laps)
			}
			return err
		}
		if wins, err := l.wait(l.c, laps, limit); wins || err != nil {
			return err
		}
	}
}

func (r racer) race(clients int, promises recipes.Recipe) searchtest.Search {
	return trial(clients, "", promises, func(b base) recipes.Lock { return &racer{b, r.wait, r.won} })
}

func nap(c recipes.Client, _ int, limit recipes.Limit) (bool, error) {
	c.Sleep(time.Second)
	return false, limit.Err()
}

func mustNotProve(t *testing.T, s searchtest.Search, phrase string) {
	t.Helper()
	if result := exploreWith(t.Context(), t, s, false); result.Verdict != history.Inconclusive || !strings.Contains(result.Reason, phrase) {
		t.Errorf("want no verdict because of %q, got\n%s", phrase, reports.Text(result, ""))
	}
}

func TestLoopsThatWaitAreProvedWithNoCheckpoint(t *testing.T) {
	for name, r := range map[string]racer{
		"a poll": {wait: nap},
		"a back-off": {wait: func(c recipes.Client, laps int, limit recipes.Limit) (bool, error) {
			delay := time.Millisecond << min(laps, 16)
			c.Sleep(delay + c.Jitter(delay) + time.Duration(c.Rand(2)))
			return false, limit.Err()
		}},
		"a safety timer": {wait: func(c recipes.Client, _ int, limit recipes.Limit) (bool, error) {
			exists, _, watch, err := c.ExistsW(prize)
			if !exists {
				return false, errors.Join(err, limit.Err())
			}
			timer := c.After(time.Minute)
			defer timer.Stop()
			return false, c.Wait(limit, watch, timer)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if explored := mustProve(t, r.race(2, recipes.Recipe{Timed: true})); !strings.Contains(fmt.Sprint(explored.Sampled), "laps") {
				t.Errorf("the result does not say how far it followed the loop: %v", explored.Sampled)
			}
		})
	}
}

func TestAPollerOutwaitsItsOwnOldSession(t *testing.T) {
	s := racer{wait: nap}.race(1, recipes.Recipe{})
	s.Faults, s.MaxFaults = faults.Set{faults.RestartClient}, 1
	mustProve(t, s)
}

func TestALoopThatCountsItsLapsIsNotFolded(t *testing.T) {
	stealsAfter := func(most int) searchtest.Search {
		s := racer{wait: func(c recipes.Client, laps int, _ recipes.Limit) (bool, error) {
			c.Sleep(time.Second)
			return laps == most, nil
		}}.race(2, recipes.Recipe{})
		s.Property = history.Exclusion
		return s
	}
	mustRefute(t, stealsAfter(5), history.Exclusion)
	mustRefute(t, stealsAfter(20), history.Exclusion)
	mustNotProve(t, stealsAfter(1500), "counts its laps")
}

func TestLapsThatMatterOnlyOnTheWayOutAreNotFolded(t *testing.T) {
	dropsNodeAfter := func(most int) searchtest.Search {
		s := racer{wait: nap, won: func(c recipes.Client, laps int) {
			if laps > most {
				_ = c.Delete(prize, -1)
			}
		}}.race(2, recipes.Recipe{})
		s.Property = history.Panic
		return s
	}
	mustRefute(t, dropsNodeAfter(5), history.Panic)
	mustNotProve(t, dropsNodeAfter(90), "counts its laps")
}

func TestALoopThatIgnoresItsLimitIsNotProved(t *testing.T) {
	for name, r := range map[string]racer{
		"it never looks": {wait: func(c recipes.Client, laps int, _ recipes.Limit) (bool, error) { return nap(c, laps, recipes.Limit{}) }},
		"it looks, and goes on": {wait: func(c recipes.Client, laps int, limit recipes.Limit) (bool, error) {
			_, _ = nap(c, laps, limit)
			return false, nil
		}},
	} {
		t.Run(name, func(t *testing.T) { mustNotProve(t, r.race(2, recipes.Recipe{Timed: true}), "its limit would not end") })
	}
}

func TestAPollHidesNeitherAnUnusedPermitNorARace(t *testing.T) {
	mustNotProve(t, racer{wait: nap}.race(3, recipes.Recipe{Permits: 2}), "never held together")
	mustNotProve(t, racer{wait: nap}.race(2, recipes.Recipe{Fair: true}), "cannot tell who came first")
}

// hinter has a Checkpoint that counts unless it keeps a map, and one that never does.
type hinter struct {
	base
	notes map[int]int
}

func (l *hinter) Acquire(limit recipes.Limit) error {
	l.c.Checkpoint()
	l.helper()
	return l.base.Acquire(limit)
}

func (l *hinter) helper() { l.c.Checkpoint() }

func TestAHintWithNoEffectSaysSo(t *testing.T) {
	for _, row := range []struct {
		notes map[int]int
		want  []string
	}{{nil, []string{"not called directly"}}, {map[int]int{}, []string{"not called directly", "holds a map"}}} {
		s := trial(1, "", recipes.Recipe{}, func(b base) recipes.Lock { return &hinter{b, row.notes} })
		got := exploreWith(t.Context(), t, s, false).Notes
		lacks := func(want string) bool {
			return !slices.ContainsFunc(got, func(note string) bool {
				return strings.Contains(note, want) && strings.Contains(note, "loops_test.go:")
			})
		}
		if len(got) != len(row.want) || slices.ContainsFunc(row.want, lacks) {
			t.Errorf("got %q, want %q", got, row.want)
		}
	}
}
