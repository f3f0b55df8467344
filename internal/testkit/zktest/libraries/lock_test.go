//go:build live

package libraries_test

import (
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

func TestMain(m *testing.M) {
	defer zktest.Stop()
	defer libraries.Stop()
	m.Run()
}

func TestEveryKindHoldsTimesOutAndIsCancelled(t *testing.T) {
	type kinds = []libraries.Kind
	for name, c := range map[string]struct {
		// The holders fit together, and leave no room for the asker.
		holders kinds
		asker   libraries.Kind
	}{
		"Curator mutex":           {kinds{libraries.CuratorMutex}, libraries.CuratorMutex},
		"Curator readers":         {kinds{libraries.CuratorReader, libraries.CuratorReader}, libraries.CuratorWriter},
		"Curator writer":          {kinds{libraries.CuratorWriter}, libraries.CuratorReader},
		"Curator semaphore":       {kinds{libraries.CuratorSemaphore(2), libraries.CuratorSemaphore(2)}, libraries.CuratorSemaphore(2)},
		"Curator semaphore mutex": {kinds{libraries.CuratorSemaphoreMutex}, libraries.CuratorSemaphoreMutex},
		"Curator multilock":       {kinds{libraries.CuratorMultiLock("a", "b")}, libraries.CuratorMultiLock("c", "b")},
		"kazoo lock":              {kinds{libraries.KazooLock()}, libraries.KazooLock()},
		"kazoo readers":           {kinds{libraries.KazooReader, libraries.KazooReader}, libraries.KazooWriter},
		"kazoo writer":            {kinds{libraries.KazooWriter}, libraries.KazooReader},
		"kazoo semaphore":         {kinds{libraries.KazooSemaphore(2), libraries.KazooSemaphore(2)}, libraries.KazooSemaphore(2)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, proxy := "/"+rand.Text(), zktest.NewProxy(t)
			var holders []*libraries.Lock
			for _, kind := range c.holders {
				holder := kind.Open(t, zktest.Address(t), time.Minute, path)
				want(t, holder.TryLock(time.Minute), nil)
				holders = append(holders, holder)
			}
			asker := c.asker.Open(t, proxy.Address(), time.Minute, path)
			want(t, asker.TryLock(50*time.Millisecond), recipes.ErrTimeout)

			begun, acquired := proxy.Hold(zktest.Answered, znode.GetChildren, path), make(chan error, 1)
			go func() { acquired <- asker.TryLock(time.Minute) }()
			<-begun.Reached()
			want(t, asker.Cancel(), nil)
			begun.Release()
			want(t, <-acquired, recipes.ErrCancelled)

			for _, holder := range holders {
				want(t, holder.Unlock(), nil)
			}
			want(t, asker.TryLock(time.Minute), nil)
			want(t, asker.Unlock(), nil)
			if asker.Unlock() == nil {
				t.Error("a second release succeeds")
			}
		})
	}
}

func want(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}
