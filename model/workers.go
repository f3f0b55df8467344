package model

import (
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/internal/escape"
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
	if _, escaped := errors.AsType[*escape.Error](err); escaped {
		return err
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
			t.pool.Watchdog = watch
			defer t.pool.Close()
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
