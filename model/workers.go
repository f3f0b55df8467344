package model

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/recipes"
)

// eachTable runs work on every table in parallel. It returns errAssumption if the recipes did something that was assumed away.
func (s *search) eachTable(work func(*table)) error {
	var group errgroup.Group
	group.SetLimit(s.guard.Workers(s.config.Processors()))
	for _, t := range s.distinct {
		group.Go(func() error {
			return s.guarded([]*table{t}, func(*escape.Watch) error {
				t.limits.check()
				work(t)
				return nil
			})
		})
	}
	err := group.Wait()
	if _, escaped := errors.AsType[*recipes.EscapeError](err); escaped {
		return err
	}
	if s.limits.isSpent() { // what the workers had found by then depends on their timing
		return errSpent
	}
	found := s.assumed
	for _, t := range s.distinct {
		found.add(t.found)
	}
	if found != s.assumed {
		s.assume(found)
		return errAssumption
	}
	return err
}

// guarded runs work, which may run the code of the tables' clients, under the watchdog.
func (c *checker) guarded(tables []*table, work func(*escape.Watch) error) error {
	return c.guard.Run(func(watch *escape.Watch) (err error) {
		for _, t := range tables {
			t.watchdog = watch
			defer t.endAll()
		}
		defer func() {
			switch reason := recover().(type) {
			case nil:
			case *limitError:
				err = reason
			case unrepeatable:
				err = c.guard.Unrepeatable("a client, given the same replies,")
			default:
				panic(reason)
			}
		}()
		return work(watch)
	})
}

// limits ends a search that has run out of time or memory, or is interrupted.
type limits struct {
	reached atomic.Pointer[limitError]
	// spent counts work, of which allowed may be done if that is not 0.
	spent   atomic.Int64
	allowed int64
}

// allow starts the count of work afresh.
func (l *limits) allow(work int64) {
	l.allowed = max(work, 1)
	l.spent.Store(0)
}

func (l *limits) isSpent() bool { return l.allowed > 0 && l.spent.Load() > l.allowed }

var errSpent = &limitError{errors.New("the fixed amount of work has been done")}

// What some things cost, roughly, beside a visit to a member.
const executionWork, stepWork, localWork, closureWork = 60, 6, 12, 40

// spend counts work, in units of one visit to a member, and checks the limits. The workers may come in any order,
// but the sum of what they spend between two points at which they all wait is always the same.
func (l *limits) spend(work int) {
	if l.allowed > 0 && l.spent.Add(int64(work)) > l.allowed {
		panic(errSpent)
	}
	l.check()
}

// limitError says which limit was reached. It also unwinds the search.
type limitError struct{ error }

func (l *limits) check() {
	if err := l.reached.Load(); err != nil {
		panic(err)
	}
}

// watch looks at the limits until ctx ends. A zero timeout or memory is no limit.
func (l *limits) watch(ctx context.Context, timeout time.Duration, mebibytes int) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	start := time.Now()
	const remedy = "try fewer clients or faults, or a Checkpoint at the head of the lock's loops"
	for {
		var err error
		select {
		case <-ctx.Done():
			err = errors.New("interrupted")
		case <-ticker.C:
		}
		if timeout > 0 && time.Since(start) > timeout {
			err = fmt.Errorf("the time limit of %v ran out; %s", timeout, remedy)
		} else if mebibytes > 0 && liveMebibytes() > uint64(mebibytes)*3/4 {
			// The remaining quarter is left for the garbage collector.
			err = fmt.Errorf("the memory limit of %d MiB ran out; %s", mebibytes, remedy)
		}
		if err != nil {
			l.reached.Store(&limitError{err})
			return
		}
	}
}

func liveMebibytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() >> 20
}
