package locks

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zksim/zksim/recipes"
)

// CuratorMultiLock is Curator's InterProcessMultiLock over mutexes at these
// paths below the lock's own; "a" and "b" if none are given. It takes them in
// the order given, so two lists in opposite orders can deadlock.
func CuratorMultiLock(parts ...string) recipes.Recipe {
	if len(parts) == 0 {
		parts = []string{"a", "b"}
	}
	return recipes.Recipe{
		Name: "curator-multilock", Summary: "Curator's InterProcessMultiLock", Profile: recipes.Curator,
		Reentrant: true, Timed: true, Cancellable: true, Parts: parts,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			var all curatorMultiLock
			for _, part := range parts {
				all = append(all, newCuratorMutex(c, path+"/"+part))
			}
			return all, nil
		},
	}
}

func curatorMultiLockReversed() recipes.Recipe {
	recipe := CuratorMultiLock("b", "a")
	recipe.Name, recipe.Summary = "curator-multilock-reversed", "curator-multilock, taking its locks in the other order"
	return recipe
}

type curatorMultiLock []*curatorMutex

// Acquire stops at a timeout, but after any other error it goes on to take the
// rest, and only then rolls back.
func (l curatorMultiLock) Acquire(limit recipes.Limit) (failure error) {
	var taken curatorMultiLock
	for _, part := range l {
		err := part.Acquire(limit)
		if errors.Is(err, recipes.ErrTimeout) {
			failure = cmp.Or(failure, err)
			break
		}
		failure = cmp.Or(err, failure)
		if err == nil {
			taken = append(taken, part)
		}
	}
	if failure != nil {
		_ = l[0].c.Interruptibly(limit.Cancel, taken.Release) // Curator ignores errors in the rollback
	}
	return failure
}

func (l curatorMultiLock) Release() (failure error) {
	for _, part := range slices.Backward(l) {
		failure = cmp.Or(failure, part.Release())
	}
	return failure
}
