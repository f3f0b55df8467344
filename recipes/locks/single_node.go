package locks

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
)

// SingleNode is the simplest lock: everyone races to create one ephemeral node,
// and the losers all wake when it goes. Like Textbook it does not recover from errors.
func SingleNode() recipes.Recipe {
	return recipes.Recipe{
		Name: "single-node", Summary: "everyone races for one ephemeral node, with no error recovery",
		Profile: recipes.Java, Timed: true, Cancellable: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			return &singleNode{c, path + "/lock"}, recipes.MakePath(c, path, zk.FlagPersistent)
		},
	}
}

type singleNode struct {
	c    recipes.Client
	node string
}

func (l *singleNode) Acquire(limit recipes.Limit) error {
	for {
		if _, err := l.c.Create(l.node, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		exists, _, watch, err := l.c.ExistsW(l.node)
		if exists {
			err = l.c.Wait(limit, watch)
		}
		if err != nil {
			return err
		}
	}
}

func (l *singleNode) Release() error { return l.c.Delete(l.node, -1) }
