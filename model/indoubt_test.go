package model_test

import (
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// barrier replaces the write that the fenced lock makes before it looks for a lost create.
type barrier struct {
	recipes.Client
	instead func(recipes.Client, string) error
}

func (b barrier) Set(path string, _ []byte, _ int32) (recipes.Stat, error) {
	return nil, b.instead(b.Client, path)
}

func afterDrops(drops int, instead func(recipes.Client, string) error) searchtest.Search {
	recipe, build := patient(locks.Fenced()), locks.Fenced().New
	recipe.Name = "barrier"
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) { return build(barrier{c, instead}, path) }
	return bounded(recipe.Name, "drop", 2, drops, recipe)
}

func TestASyncSettlesOnlyTheWritesOfASessionsFirstConnection(t *testing.T) {
	short.Skip(t)
	mustRefute(t, afterDrops(1, func(recipes.Client, string) error { return nil }), history.Progress)
	mustProve(t, afterDrops(1, recipes.Client.Sync))
	mustRefute(t, afterDrops(2, recipes.Client.Sync), history.Progress)
}

func TestOnlyARaisedVersionSettlesAnOvertakenWrite(t *testing.T) {
	s := afterDrops(1, func(c recipes.Client, _ string) error {
		_, err := c.Set("/", nil, -1)
		return err
	})
	mustProve(t, s)
	s.Faults = faults.Set{faults.OvertakenWrite}
	mustRefute(t, s, history.Progress, "held up")
	mustProve(t, bounded("fenced", "overtaken-write", 2, 1, patient(locks.Fenced())))
}

func TestAnOutageCanFollowAnOvertakenWrite(t *testing.T) {
	s := probing(recipes.Go, "overtaken-write,outage", func(c recipes.Client) error {
		_, lost := c.Create(prize, nil, zk.FlagPersistent)
		if lost != nil && errors.Is(c.Sync("/"), zk.ErrNoServer) && errors.Is(c.Delete(prize, -1), zk.ErrNoNode) && c.Delete(prize, -1) == nil &&
			c.SessionID()%256 == 1 {
			panic("overtaken")
		}
		return nil
	})
	mustProve(t, s)
	s.MaxFaults = 2
	mustRefute(t, s, history.Panic, "held up", "cut off")
}

// heir takes a node that bears its client's name for its own.
type heir struct{ base }

func (l *heir) Acquire(limit recipes.Limit) error {
	for l.node = prize; ; {
		_, _ = l.c.Create(prize, []byte(l.c.Name()), zk.FlagEphemeral)
		if data, _, _ := l.c.Get(prize); string(data) == l.c.Name() {
			return nil
		}
		if err := l.awaitRemoval(prize, limit); err != nil {
			return err
		}
	}
}

func TestARestartedClientMeetsItsOldNode(t *testing.T) {
	s := trial(2, history.Exclusion, recipes.Recipe{}, func(b base) recipes.Lock { return &heir{b} })
	s.Faults, s.MaxFaults = faults.Set{faults.CrashClient}, 1
	mustProve(t, s)
	s.Faults = faults.Set{faults.RestartClient}
	mustRefute(t, s, history.Exclusion, "starts again")
	mustProve(t, bounded("fenced", "restart-client", 2, 2, patient(locks.Fenced())))
}

// Drawn faults are most unlikely to give this: two leaders serve at once, and the client goes from the new to the old.
func TestTheSimulatorCanDefeatASyncToo(t *testing.T) {
	s := afterDrops(0, recipes.Client.Sync)
	s.Clients, s.Rounds, s.Seeds, s.Faults = 1, 2, 200, faults.Set{faults.None}
	released := func() *faults.Step { return &faults.Step{Client: 1, Call: faults.Delete} }
	s.Plan = faults.Plan{
		{Kind: faults.Partition, Servers: faults.Servers{"3"}, Silent: true, For: time.Minute, Step: released()},
		{Kind: faults.CrashServer, Servers: faults.Servers{"1", "2"}, For: time.Millisecond, Step: released()},
		{Kind: faults.Outage, Client: 1, For: time.Second, Step: released()},
		{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Create, Nth: 4, When: faults.Committed}},
	}
	s.MustFail(t, "FAIL  progress", "syncs with the leader and lists []", "(its own)")
}
