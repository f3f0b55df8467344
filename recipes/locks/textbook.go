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
		exists, _, watch, err := l.c.ExistsW(l.dir + "/" + ahead.Name)
		if err != nil {
			return err
		}
		if exists {
			recipes.Await(l.c, watch)
		}
	}
}

func (l *textbook) Release() error { return l.c.Delete(l.node, -1) }
