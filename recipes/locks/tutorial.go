package locks

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// Tutorial is the hand-written DistributedLock of a widely copied Java
// tutorial, with its logic and its bugs.
func Tutorial() recipes.Recipe {
	return recipes.Recipe{
		Name: "tutorial", Summary: "a popular tutorial's hand-written DistributedLock, bugs intact",
		Profile: recipes.Java, New: newTutorial,
	}
}

type tutorial struct {
	c         recipes.Client
	dir, node string
	// latchOpen stands for a CountDownLatch(1), which is never made anew.
	latchOpen bool
}

func newTutorial(c recipes.Client, path string) (recipes.Lock, error) {
	exists, _, err := c.Exists(path)
	if err == nil && !exists {
		_, err = c.Create(path, []byte("locks"), zk.FlagPersistent) // a rival may get there first
	}
	return &tutorial{c: c, dir: path}, err
}

// tutorialRule sorts whole names. A listing of one is taken to be one's own,
// and a missing node only earns a printed warning, so both mean "go ahead".
func tutorialRule(names []string, own string) recipes.Answer {
	if len(names) == 1 {
		return recipes.Answer{}
	}
	return recipes.Answer{Name: recipes.Predecessor(names, own, queue.WholeName).Name}
}

func (l *tutorial) Acquire(recipes.Limit) error {
	node, err := l.c.Create(l.dir+"/seq-", nil, zk.FlagEphemeralSequential)
	if err != nil {
		return err
	}
	l.node = node
	ahead, err := l.c.Survey(node, tutorialRule)
	if err != nil || ahead.Name == "" {
		return err
	}
	_, _, watch, err := l.c.GetW(l.dir + "/" + ahead.Name)
	if err != nil {
		return err // ErrNoNode too, if the predecessor has just left
	}
	// Only a deletion opens the latch, and nothing lists the directory again.
	for ; !l.latchOpen; watch = watch.Next() {
		recipes.Await(l.c, watch)
		l.latchOpen = watch.Event().Type == zk.EventNodeDeleted
	}
	return nil
}

func (l *tutorial) Release() error { return l.c.Delete(l.node, -1) }
