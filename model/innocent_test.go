package model_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/reports"
)

// The locks of this file are right without faults, and unlike the built-in ones.

// shy steps forward, and steps back for a random time unless it is alone.
type shy struct{ base }

func (l *shy) Acquire(recipes.Limit) error {
	for {
		l.c.Checkpoint()
		if err := l.join(); err != nil {
			return err
		}
		if names, _, err := l.c.Children("/"); err != nil || len(slices.DeleteFunc(names, func(n string) bool { return n[0] != 'n' })) == 1 {
			return err
		}
		if err := l.Release(); err != nil {
			return err
		}
		l.node = ""
		l.c.Sleep(l.c.Jitter(time.Second))
	}
}

// lodger holds by making a container, and leaves its removal to the leader.
type lodger struct{ base }

func (l *lodger) Acquire(limit recipes.Limit) error {
	for l.node = prize + "/own"; ; {
		_, err := l.c.Multi(recipes.Op{Path: prize, Flags: zk.FlagContainer}, recipes.Op{Path: l.node, Flags: zk.FlagEphemeral})
		if !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		if err := l.awaitRemoval(prize, limit); err != nil {
			return err
		}
	}
}

// sleeper naps before each try, within a far longer timeout of its own.
type sleeper struct{ base }

func (l *sleeper) Acquire(recipes.Limit) error {
	for l.node = prize; ; {
		l.c.Checkpoint()
		timeout, pause := l.c.After(time.Minute), l.c.After(10*time.Millisecond)
		err := l.c.Wait(recipes.Limit{Deadline: timeout}, pause)
		timeout.Stop()
		pause.Stop()
		if err == nil {
			return l.base.Acquire(recipes.Limit{})
		}
	}
}

// poller tries again and again.
type poller struct{ base }

func (l *poller) Acquire(recipes.Limit) error {
	for l.node = prize; ; l.c.Sleep(time.Second) {
		l.c.Checkpoint()
		if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
}

// delegator leaves its calls to a thread.
type delegator struct{ base }

func (l *delegator) Acquire(limit recipes.Limit) (err error) {
	recipes.Await(l.c, l.c.Go(func() { err = l.base.Acquire(limit) }))
	return err
}

// sentry has a thread that polls for as long as it holds.
type sentry struct {
	base
	over recipes.Latch
}

func (l *sentry) Acquire(limit recipes.Limit) error {
	if err := l.base.Acquire(limit); err != nil {
		return err
	}
	l.over.Reset()
	l.c.Go(func() {
		for !l.over.Fired() {
			l.c.Checkpoint()
			l.c.Sleep(time.Second)
		}
	})
	return nil
}

func (l *sentry) Release() error {
	l.over.Fire()
	return l.base.Release()
}

// fidget polls its watch, and its connection, where it could wait for them.
type fidget struct{ base }

func (l *fidget) Acquire(recipes.Limit) error {
	for l.node = prize; ; {
		for l.c.State() == zk.StateDisconnected {
			l.c.Checkpoint()
			l.c.Sleep(time.Second)
		}
		if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); err == nil {
			return nil
		} else if !errors.Is(err, zk.ErrNodeExists) {
			continue
		}
		exists, stat, watch, _ := l.c.ExistsW(prize)
		if exists && stat.Read().EphemeralOwner == l.c.SessionID() {
			return nil
		}
		for exists && !watch.Fired() {
			l.c.Checkpoint(watch)
			l.c.Sleep(time.Second)
		}
	}
}

// echo waits to hear of its own write, while another thread watches the same node.
type echo struct{ base }

func (l *echo) Acquire(recipes.Limit) error {
	_, _, watch, err := l.c.GetW("/")
	if err != nil {
		return err
	}
	l.c.Go(func() { _, _, _, _ = l.c.GetW("/") })
	for _, err = l.c.Set("/", nil, -1); err != nil; _, err = l.c.Set("/", nil, 0) {
		if errors.Is(err, zk.ErrBadVersion) {
			break
		}
	}
	for recipes.Await(l.c, watch); watch.Event().Type == zk.EventSession; recipes.Await(l.c, watch) {
		watch = watch.Next()
	}
	return nil
}

func (l *echo) Release() error { return nil }

func TestInnocentLocksAreProvedUnderADrop(t *testing.T) {
	for name, build := range map[string]func(base) recipes.Lock{
		"polling for a connection":  func(b base) recipes.Lock { return &fidget{b} },
		"a watch that is set twice": func(b base) recipes.Lock { return &echo{b} },
	} {
		t.Run(name, func(t *testing.T) {
			s := trial(1, history.Progress, recipes.Recipe{}, build)
			s.Faults, s.MaxFaults = faults.Set{faults.Drop}, 1
			mustProve(t, s)
		})
	}
}

func TestInnocentLocksAreNotBlamed(t *testing.T) {
	short.Skip(t)
	for name, lock := range map[string]struct {
		clients int
		want    history.Verdict
		build   func(base) recipes.Lock
	}{
		"one node":         {3, history.Pass, func(b base) recipes.Lock { return &b }},
		"polling":          {3, history.Pass, func(b base) recipes.Lock { return &poller{b} }},
		"a helper thread":  {3, history.Pass, func(b base) recipes.Lock { return &delegator{b} }},
		"a polling thread": {2, history.Pass, func(b base) recipes.Lock { return &sentry{base: b} }},
		"a polled watch":   {2, history.Pass, func(b base) recipes.Lock { return &fidget{b} }},
		// These need what the model leaves out: chance, a second sweep, and the lengths of timers.
		"random back-off": {2, history.Inconclusive, func(b base) recipes.Lock { return &shy{b} }},
		"a container":     {3, history.Inconclusive, func(b base) recipes.Lock { return &lodger{b} }},
		"two timers":      {2, history.Inconclusive, func(b base) recipes.Lock { return &sleeper{b} }},
	} {
		t.Run(name, func(t *testing.T) {
			s := trial(lock.clients, "", recipes.Recipe{}, lock.build)
			s.MustPass(t, 200)
			if result := exploreWith(t.Context(), t, s, false); result.Verdict != lock.want {
				t.Error(reports.Text(result, ""))
			}
		})
	}
}
