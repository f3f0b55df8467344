package zkconn_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
)

// countTogether has several threads add one to a new node, each with a read and then a write under a Mutex.
func countTogether(c recipes.Client, _ recipes.Limit) error {
	const threads = 4
	path, err := c.Create("/"+c.GUID(), []byte("0"), zk.FlagPersistent)
	if err != nil {
		return err
	}
	var mutex recipes.Mutex
	var ends []recipes.Signal
	for range threads {
		ends = append(ends, c.Go(func() {
			mutex.Lock(c)
			defer mutex.Unlock()
			data, _, _ := c.Get(path) // any error shows in the total
			n, _ := strconv.Atoi(string(data))
			_, _ = c.Set(path, []byte(strconv.Itoa(n+1)), -1)
		}))
	}
	for _, end := range ends {
		recipes.Await(c, end)
	}
	if total, _, err := c.Get(path); string(total) != strconv.Itoa(threads) {
		return errors.Join(fmt.Errorf("%d threads count to %q", threads, total), err)
	}
	return nil
}

func TestAMutexExcludesThreadsAcrossCalls(t *testing.T) {
	t.Parallel()
	recipe := scripted(recipes.Go, countTogether)
	t.Run("simulated", func(t *testing.T) {
		recipe.Name = "counters"
		searchtest.Of(recipe.Name, "none", history.Panic, recipe).MustPass(t, 100)
	})
	t.Run("real", func(t *testing.T) { connect(t).hold(recipe, "/unused") })
}
