package sim_test

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// delegate leaves all of a lock's calls to one thread that lives as long as the handle.
type delegate struct {
	c           recipes.Client
	inner       recipes.Lock
	job         func() error
	err         error
	asked, done recipes.Latch
}

func (d *delegate) serve() {
	for {
		recipes.Await(d.c, &d.asked)
		d.asked.Reset()
		d.err = d.job()
		d.done.Fire()
	}
}

func (d *delegate) do(job func() error) error {
	d.job = job
	d.done.Reset()
	d.asked.Fire()
	recipes.Await(d.c, &d.done)
	return d.err
}

func (d *delegate) Acquire(limit recipes.Limit) error {
	return d.do(func() error { return d.inner.Acquire(limit) })
}

func (d *delegate) Release() error { return d.do(d.inner.Release) }

func TestAnEventThreadsCallsCountForItsLock(t *testing.T) {
	recipe := locks.Textbook()
	recipe.Name, recipe.New = "delegate", func(c recipes.Client, path string) (recipes.Lock, error) {
		inner, err := locks.Textbook().New(c, path)
		if err != nil {
			return nil, err
		}
		d := &delegate{c: c, inner: inner}
		c.Go(d.serve)
		return d, nil
	}
	// A pass of fairness alone shows that the queue's order was seen, or it would be inconclusive.
	searchtest.Of("delegate", "expire", history.Fairness, recipe).MustPass(t, 300)
	searchtest.Of("delegate", "expire", "", recipe).MustPass(t, 300)
	searchtest.Of("delegate", "drop", history.Orphan, recipe).MustFail(t)
}
