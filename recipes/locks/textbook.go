package locks

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
)

// Textbook is the queue lock as tutorials describe it in prose. It is right
// while connections hold, and leaves its node behind when one drops.
func Textbook() recipes.Recipe {
	return recipes.Recipe{
		Name: "textbook", Summary: "the queue lock as tutorials describe it, with no error recovery",
		Profile: recipes.Java, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			return &textbook{c: c, dir: path}, recipes.MakePath(c, path, zk.FlagPersistent)
		},
	}
}

var errNodeGone = errors.New("the lock's own node is gone")

type textbook struct {
	c         recipes.Client
	dir, node string
	leftWatch bool
}

func (l *textbook) Acquire(recipes.Limit) (err error) {
	if l.node, err = l.c.Create(l.dir+"/seq-", nil, zk.FlagEphemeralSequential); err != nil {
		return err
	}
	for {
		ahead, err := l.c.Survey(l.node, recipes.BySequence)
		switch {
		case err != nil:
			return err
		case ahead.Missing:
			return errNodeGone
		case ahead.Name == "":
			return nil
		}
		if err := l.await(l.dir + "/" + ahead.Name); err != nil {
			return err
		}
	}
}

// await waits for a change to the predecessor. It asks whether that exists, as the tutorials do. If it has just gone,
// that leaves a watch for the rest of the session, so the lock lets it happen only once and then uses GetW.
func (l *textbook) await(predecessor string) (err error) {
	var watch recipes.Watch
	exists := true
	if l.leftWatch {
		_, _, watch, err = l.c.GetW(predecessor)
	} else {
		exists, _, watch, err = l.c.ExistsW(predecessor)
		l.leftWatch = err == nil && !exists
	}
	if err == nil && exists {
		recipes.Await(l.c, watch)
	}
	return recipes.Ignore(err, zk.ErrNoNode)
}

func (l *textbook) Release() error { return l.c.Delete(l.node, -1) }
