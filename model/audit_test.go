package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
)

// The locks of this file have a local variable that matters, and that the search cannot see.

// tiring polls a queue, and counts the polls that find it in the same place. After too many it goes in: at once, or when the queue moves.
type tiring struct {
	base
	hinted, awaitsMove bool
}

func (l *tiring) Acquire(recipes.Limit) error {
	err := l.join()
	for polls, last := 0, 0; err == nil; polls++ {
		if l.hinted {
			l.c.Checkpoint(last)
		}
		names, _, _ := l.c.Children("/")
		place := l.place(names)
		if place == 0 || polls > 8 && (place != last || !l.awaitsMove) {
			return nil
		}
		if place != last {
			polls, last = 0, place
		}
		l.c.Sleep(time.Second)
	}
	return err
}

func TestACountOfLapsIsFoundWhereverItMatters(t *testing.T) {
	for name, row := range map[string]struct {
		clients            int
		hinted, awaitsMove bool
	}{
		"on a way out":                 {3, false, true},
		"behind a Checkpoint":          {2, true, false},
		"behind one, and on a way out": {3, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := trial(row.clients, history.Exclusion, recipes.Recipe{}, func(b base) recipes.Lock { return &tiring{b, row.hinted, row.awaitsMove} })
			result := mustRefute(t, s, history.Exclusion)
			if told := strings.Contains(fmt.Sprint(result.Notes), "name every live variable"); told != row.hinted {
				t.Errorf("the notes are %q", result.Notes)
			}
		})
	}
}

func TestAVariableThatACheckpointLeavesOutIsFound(t *testing.T) {
	for skipsOn := range 2 {
		mustRefute(t, lying(skipsOn), history.Exclusion)
	}
}

func backingOff(bound int) searchtest.Search {
	return racer{wait: func(c recipes.Client, _ int, limit recipes.Limit) (bool, error) {
		c.Sleep(time.Millisecond + time.Duration(c.Rand(bound)))
		return false, limit.Err()
	}}.race(2, recipes.Recipe{Timed: true})
}

func TestARandomBackOffAddsNoStates(t *testing.T) {
	fixed := mustProve(t, backingOff(1))
	for _, bound := range []int{5, 1000, int(time.Second)} {
		random := mustProve(t, backingOff(bound))
		// A wide draw tells clients apart, so each then has states of its own.
		if random.ClientStates > 2*fixed.ClientStates || !slices.ContainsFunc(random.Sampled, func(s string) bool { return strings.Contains(s, "length of a timer") }) {
			t.Errorf("with Rand(%d), got %+v, and without it %+v", bound, random, fixed)
		}
	}
}

func TestADrawThatSetsATimerMayMatterLater(t *testing.T) {
	for unlucky := range 2 {
		s := racer{wait: func(c recipes.Client, _ int, _ recipes.Limit) (bool, error) {
			n := c.Rand(2)
			c.Sleep(time.Duration(1+n) * time.Second)
			return c.Sync("/") == nil && n == unlucky, nil
		}}.race(2, recipes.Recipe{})
		s.Property = history.Exclusion
		mustRefute(t, s, history.Exclusion)
	}
}
