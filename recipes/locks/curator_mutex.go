package locks

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// CuratorMutex is Curator's InterProcessMutex. A waiter knows its node by name
// alone, so it can win on the node of a session that it has already given up.
func CuratorMutex() recipes.Recipe {
	return recipes.Recipe{
		Name: "curator-mutex", Summary: "Curator's InterProcessMutex", Profile: recipes.Curator,
		Reentrant: true, Timed: true, Cancellable: true, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) { return newCuratorMutex(c, path), nil },
	}
}

// curatorMutex is InterProcessMutex and the LockInternals behind it, for one thread.
type curatorMutex struct {
	c   curator
	dir string
	// name and flags are for creating the node, and rule picks the node to wait for.
	name  string
	flags int32
	rule  recipes.Rule

	node  string
	count int
}

func newCuratorMutex(c recipes.Client, dir string) *curatorMutex {
	return &curatorMutex{c: curator{c}, dir: dir, name: "lock-", flags: zk.FlagEphemeralSequential, rule: curatorRule}
}

func curatorRule(names []string, own string) recipes.Answer {
	return recipes.Predecessor(names, own, func(name string) string { return queue.TextAfter("lock-", name) })
}

func (l *curatorMutex) Acquire(limit recipes.Limit) error {
	if l.count == 0 {
		if err := l.c.Interruptibly(limit.Cancel, func() error { return l.attemptLock(limit) }); err != nil {
			return err
		}
	}
	l.count++
	return nil
}

// attemptLock starts over with a new node, as the retry policy allows, whenever its node has gone.
func (l *curatorMutex) attemptLock(limit recipes.Limit) (err error) {
	for retry := 0; ; retry++ {
		if l.node, err = l.c.createProtected(l.dir, l.name, l.flags); err == nil {
			if err = l.awaitTurn(limit); err == nil {
				return nil
			}
			if failed := l.c.deleteGuaranteed(l.node); failed != nil {
				return failed
			}
		}
		if !errors.Is(err, zk.ErrNoNode) || !client.CuratorBackoff(l.c, retry, limit.Cancel) {
			return err
		}
	}
}

func (l *curatorMutex) awaitTurn(limit recipes.Limit) error {
	for {
		ahead, err := l.c.Survey(l.node, l.rule)
		switch {
		case err != nil:
			return err
		case ahead.Missing:
			return zk.ErrNoNode
		case ahead.Name == "":
			return nil
		}
		_, _, watch, err := l.c.GetW(l.dir + "/" + ahead.Name)
		if err == nil {
			err = l.c.wait(limit, watch)
		}
		if err := recipes.Ignore(err, zk.ErrNoNode); err != nil {
			return err
		}
	}
}

func (l *curatorMutex) Release() error {
	if l.count == 0 {
		return queue.ErrNotHeld
	}
	l.count--
	if l.count > 0 {
		return nil
	}
	return l.c.deleteGuaranteed(l.node)
}
