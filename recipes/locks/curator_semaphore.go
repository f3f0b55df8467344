package locks

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// CuratorSemaphore is Curator's InterProcessSemaphoreV2, taking one lease at a time.
func CuratorSemaphore(leases int) recipes.Recipe {
	return recipes.Recipe{
		Name: "curator-semaphore", Summary: "Curator's InterProcessSemaphoreV2", Profile: recipes.Curator,
		Timed: true, Cancellable: true, Permits: leases,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			return &curatorSemaphore{c: curator{c}, mutex: newCuratorMutex(c, path+"/locks"), dir: path + "/leases", leases: leases}, nil
		},
	}
}

// CuratorSemaphoreMutex is Curator's InterProcessSemaphoreMutex: a semaphore of
// one lease, and so a mutex that is not re-entrant.
func CuratorSemaphoreMutex() recipes.Recipe {
	recipe := CuratorSemaphore(1)
	recipe.Name, recipe.Summary = "curator-semaphore-mutex", "Curator's InterProcessSemaphoreMutex"
	return recipe
}

type curatorSemaphore struct {
	c curator
	// mutex lets one client at a time wait for a lease.
	mutex  *curatorMutex
	dir    string
	leases int
	lease  string
}

var errLeaseMissing = errors.New("the lease's node is gone")

func (l *curatorSemaphore) Acquire(limit recipes.Limit) error {
	return l.c.Interruptibly(limit.Cancel, func() error {
		for retry := 0; ; retry++ {
			if err := l.acquireLease(limit); !errors.Is(err, errLeaseMissing) {
				return err
			}
			if !client.CuratorBackoff(l.c, retry, limit.Cancel) {
				return zk.ErrNoNode
			}
		}
	})
}

func (l *curatorSemaphore) acquireLease(limit recipes.Limit) error {
	if err := l.mutex.Acquire(limit); err != nil {
		return err
	}
	lease, err := l.c.createProtected(l.dir, "lease-", zk.FlagEphemeralSequential)
	if err == nil {
		if err = l.awaitFreeLease(lease, limit); err != nil {
			_ = l.c.deleteGuaranteed(lease) // Curator closes it quietly
		}
	}
	// The mutex is released in a finally block. If that throws, a lease that was won is forgotten.
	if err = cmp.Or(l.mutex.Release(), err); err == nil {
		l.lease = lease
	}
	return err
}

func countLeases(names []string, own string) recipes.Answer {
	return recipes.Answer{Missing: !slices.Contains(names, own), Count: len(names)}
}

func (l *curatorSemaphore) awaitFreeLease(lease string, limit recipes.Limit) error {
	for {
		leases, watch, err := l.c.SurveyW(lease, countLeases)
		switch {
		case err != nil:
			return err
		case leases.Missing:
			return errLeaseMissing
		case leases.Count <= l.leases:
			return nil
		}
		if err := l.c.wait(limit, watch); err != nil {
			return err
		}
	}
}

func (l *curatorSemaphore) Release() error {
	lease := l.lease
	if lease == "" {
		return queue.ErrNotHeld
	}
	l.lease = ""
	return l.c.deleteGuaranteed(lease)
}
