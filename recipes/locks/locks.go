package locks

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
)

// All lists the built-in recipes.
func All() []recipes.Recipe {
	return []recipes.Recipe{
		Fenced(), Textbook(), Tutorial(), SingleNode(),
		CuratorMutex(), CuratorSemaphoreMutex(), CuratorReadWrite(), CuratorSemaphore(2),
		CuratorMultiLock(), curatorMultiLockReversed(),
		GoZookeeper(), Kazoo(), kazooWithGoPattern(),
	}
}

// probePath is recipes.MakePath as the libraries do it: from the top down,
// asking whether each node exists before creating it.
func probePath(c recipes.Client, path string, flags int32) error {
	for end := 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		exists, _, err := c.Exists(path[:end])
		if err == nil && !exists {
			_, err = c.Create(path[:end], nil, flags)
		}
		if err := recipes.Ignore(err, zk.ErrNodeExists); err != nil {
			return err
		}
	}
	return nil
}
