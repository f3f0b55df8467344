// Package locks has the built-in recipes: the one that we recommend, and ports
// of the locks that people use. A port keeps the bugs of its original.
package locks

import "github.com/zksim/zksim/recipes"

// All lists the built-in recipes.
func All() []recipes.Recipe {
	return []recipes.Recipe{
		Fenced(), Textbook(), Tutorial(), SingleNode(),
		CuratorMutex(), CuratorSemaphoreMutex(), CuratorReadWrite(), CuratorSemaphore(2),
		CuratorMultiLock(), curatorMultiLockReversed(),
		GoZookeeper(), Kazoo(), kazooWithGoPattern(),
	}
}
