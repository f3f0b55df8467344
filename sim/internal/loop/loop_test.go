package loop_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/sim/internal/loop"
)

func newLoop(seed uint64) *loop.Loop {
	l := new(loop.Loop)
	l.Reset((&choice.Source{Seed: int64(seed)}).Stream(0))
	return l
}

func TestEventsFireByTimeAndThenInOrderOfScheduling(t *testing.T) {
	type event struct {
		at     time.Duration
		number int
	}
	for seed := range uint64(50) {
		l := newLoop(seed)
		var scheduled, fired []event
		var schedule func()
		schedule = func() {
			// Few distinct delays make ties; the wide ones mix timers with messages.
			delay := l.Within(4) * []time.Duration{1, time.Millisecond, time.Minute}[l.Int64N(3)]
			number := len(scheduled)
			scheduled = append(scheduled, event{l.Now() + delay, number})
			l.After(delay, func() {
				fired = append(fired, event{l.Now(), number})
				for n := l.Int64N(3); n > 0 && len(scheduled) < 500; n-- {
					schedule()
				}
			})
		}
		for range 100 {
			schedule()
		}
		l.RunUntil(1000 * time.Hour)
		slices.SortStableFunc(scheduled, func(a, b event) int { return cmp.Compare(a.at, b.at) })
		if !slices.Equal(fired, scheduled) {
			t.Fatalf("seed %d: fired %v, want %v", seed, fired, scheduled)
		}
	}
}

func TestRunUntilStopsAtTheDeadlineAndTimeNeverGoesBack(t *testing.T) {
	l := newLoop(1)
	var fired []time.Duration
	note := loop.Func(func() { fired = append(fired, l.Now()) })
	l.At(10, note)
	l.At(21, note)
	l.RunUntil(10)
	if len(fired) != 1 {
		t.Errorf("by 10, fired at %v", fired)
	}
	l.RunUntil(20)
	l.RunUntil(15)
	l.At(5, note)
	l.RunUntil(30)
	if want := []time.Duration{10, 20, 21}; !slices.Equal(fired, want) || l.Now() != 30 {
		t.Errorf("fired at %v and stopped at %v, want %v and 30ns", fired, l.Now(), want)
	}
}

func TestResetLeavesNothingOfTheLastRun(t *testing.T) {
	used := newLoop(1)
	used.After(used.Within(time.Second)+time.Hour, func() {})
	used.RunUntil(time.Minute)
	used.Reset((&choice.Source{Seed: int64(2)}).Stream(0))
	if used.Step() || used.Now() != 0 {
		t.Error("an event or the time survives")
	}
	if draw := used.Within(time.Hour); draw != newLoop(2).Within(time.Hour) || draw == newLoop(1).Within(time.Hour) {
		t.Error("the draws do not follow the new seed")
	}
}

func TestDrawsAreEven(t *testing.T) {
	l := newLoop(1)
	var quarters [5]int // the four values of Below(4), and Chance(25)
	for range 4000 {
		quarters[l.Int64N(4)]++
		if l.Chance(25) {
			quarters[4]++
		}
		if l.Chance(0) || !l.Chance(100) || l.Int64N(0) != 0 {
			t.Fatal("a draw with one outcome has another")
		}
	}
	if slices.Min(quarters[:]) < 900 || slices.Max(quarters[:]) > 1100 {
		t.Errorf("quarters of 4000 draws are %v", quarters)
	}
}
