package model_test

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// candidate stands in an election by way of the fenced lock. After it has been deposed, it is asked to stand again without a release.
type candidate struct {
	c       recipes.Client
	lock    recipes.Lock
	leading bool
	flaw    flaw
}

type flaw int

const (
	noFlaw flaw = iota
	// neverStepsDown goes on saying that it leads, resumes takes up a lost leadership again, and staysListed resigns without leaving the queue.
	neverStepsDown
	resumes
	staysListed
)

func (l *candidate) Acquire(limit recipes.Limit) error {
	if l.leading && l.flaw == resumes {
		return recipes.AwaitSession(l.c, limit)
	}
	if l.leading {
		_ = l.Release()
	}
	err := l.lock.Acquire(limit)
	l.leading = err == nil
	return err
}

func (l *candidate) Release() error {
	if l.leading = false; l.flaw == staysListed {
		return nil
	}
	return l.lock.Release()
}

func (l *candidate) Lost() recipes.Signal {
	switch {
	case l.flaw == neverStepsDown:
		return &recipes.Latch{}
	case l.flaw == resumes && l.c.State() == zk.StateHasSession:
		return l.c.SessionW()
	default:
		return l.lock.(recipes.Losable).Lost()
	}
}

func election(f flaw, kinds string, property history.Property) searchtest.Search {
	recipe := recipes.Recipe{Name: "candidate", Profile: recipes.Go, Workload: "election", New: func(c recipes.Client, path string) (recipes.Lock, error) {
		lock, err := locks.Fenced().New(c, path)
		return &candidate{c: c, lock: lock, flaw: f}, err
	}}
	s := bounded(recipe.Name, kinds, 2, 1, recipe)
	s.Property = property
	return s
}

func TestElections(t *testing.T) {
	mustProve(t, election(noFlaw, "", ""))
	mustRefute(t, election(neverStepsDown, "expire", ""), history.LossNotice, "still says that it leads")
	mustRefute(t, election(resumes, "expire", history.Exclusion), history.Exclusion)
	mustRefute(t, election(staysListed, "none", history.Progress), history.Progress, "lead and resign")
}
