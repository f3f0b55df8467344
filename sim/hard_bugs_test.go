package sim_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// syncsInstead takes a Sync for a barrier, where the fenced lock makes a write before it looks for a lost create.
type syncsInstead struct{ recipes.Client }

func (c syncsInstead) Set(path string, _ []byte, _ int32) (recipes.Stat, error) {
	return nil, c.Sync(path)
}

// triesOnce gives the thread that cleans up after an acquire's deadline only one try at its delete.
type triesOnce struct {
	recipes.Client
	releasing, cleaning bool
}

func (c *triesOnce) Go(f func()) recipes.Signal {
	afterDeadline := !c.releasing
	return c.Client.Go(func() {
		c.cleaning = afterDeadline
		f()
		c.cleaning = false
	})
}

// Delete is first called while the client is connected, so a thread that is left to try again has met one drop already.
func (c *triesOnce) Delete(path string, version int32) error {
	err := c.Client.Delete(path, version)
	if c.cleaning && recipes.IsTransient(err) {
		return nil
	}
	return err
}

// cleansUpOnce tells its client which threads belong to a release.
type cleansUpOnce struct {
	recipes.Lock
	c *triesOnce
}

func (l cleansUpOnce) Release() error {
	l.c.releasing = true
	defer func() { l.c.releasing = false }()
	return l.Lock.Release()
}

// triesForAMinute retries each delete for that long, and then takes the node for gone.
type triesForAMinute struct{ recipes.Client }

func (c triesForAMinute) Delete(path string, version int32) error {
	for began := c.Now(); c.Now().Sub(began) < time.Minute; c.Sleep(time.Second) {
		if err := c.Client.Delete(path, version); !recipes.IsTransient(err) {
			return err
		}
	}
	return zk.ErrNoNode
}

func TestTheSearchSoonFindsBugsThatNeedRareFaults(t *testing.T) {
	fenced := locks.Fenced().New
	for name, bug := range map[string]struct {
		property history.Property
		build    func(recipes.Client, string) (recipes.Lock, error)
	}{
		"sync-as-barrier": {history.Progress, func(c recipes.Client, path string) (recipes.Lock, error) {
			return fenced(syncsInstead{c}, path)
		}},
		"deadline-between-drops": {history.Orphan, func(c recipes.Client, path string) (recipes.Lock, error) {
			once := &triesOnce{Client: c}
			lock, err := fenced(once, path)
			return cleansUpOnce{lock, once}, err
		}},
		"gives-up-after-a-minute": {history.Orphan, func(c recipes.Client, path string) (recipes.Lock, error) {
			return fenced(triesForAMinute{c}, path)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recipe := locks.Fenced()
			recipe.Name, recipe.New = name, bug.build
			for first := range short.Seeds(20) {
				s := searchtest.Of(name, "", bug.property, recipe)
				s.Seed, s.Seeds = 1+first*1_000_000, 3000
				if result := s.Whole(t); result.Verdict != history.Fail {
					t.Errorf("%d runs from seed %d miss it", s.Seeds, s.Seed)
				}
			}
		})
	}
}
