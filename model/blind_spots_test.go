package model_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/searchtest"
	"github.com/zksim/zksim/recipes"
)

// The locks of this file are wrong in ways that a reduction could hide.

// base is what the locks of these tests start from. With its own methods, it is the race for one node.
type base struct {
	c    recipes.Client
	node string
}

const prize = "/prize"

func (l *base) Acquire(limit recipes.Limit) error {
	for {
		if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			l.node = prize
			return err
		}
		if err := l.awaitRemoval(prize, limit); err != nil {
			return err
		}
	}
}

func (l *base) Release() error { return l.c.Delete(l.node, -1) }

func (l *base) awaitRemoval(path string, limit recipes.Limit) error {
	exists, _, watch, err := l.c.ExistsW(path)
	if !exists {
		return err
	}
	return l.c.Wait(limit, watch)
}

func (l *base) join() (err error) {
	l.node, err = l.c.Create("/n-", nil, zk.FlagEphemeralSequential)
	return err
}

// place counts the nodes ahead of the lock's own.
func (l *base) place(names []string) int {
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "n-") || "/"+name >= l.node }))
}

// trial is a search, with no faults, of the lock that build makes.
func trial(clients int, property history.Property, promises recipes.Recipe, build func(base) recipes.Lock) searchtest.Search {
	promises.Name, promises.Profile = "trial", recipes.Java
	promises.New = func(c recipes.Client, _ string) (recipes.Lock, error) { return build(base{c: c}), nil }
	s := bounded("trial", "none", clients, 0, promises)
	s.Property = property
	return s
}

// jumper draws a number, and then races for either of two permits.
type jumper struct {
	base
	permit string
}

func (l *jumper) Acquire(recipes.Limit) error {
	for err := l.join(); err == nil; err = l.awaitRemoval(l.permit, recipes.Limit{}) {
		for _, l.permit = range []string{"/a", "/b"} {
			if _, err := l.c.Create(l.permit, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
				return err
			}
		}
	}
	return zk.ErrUnknown
}

func (l *jumper) Release() error { return errors.Join(l.base.Release(), l.c.Delete(l.permit, -1)) }

// crowder is a queue whose waiters all watch one thing: the listing, or else a bell that each release rings.
type crowder struct {
	base
	bell bool
}

func (l *crowder) Acquire(recipes.Limit) error {
	if l.bell {
		_, _ = l.c.Create("/bell", nil, zk.FlagPersistent)
	}
	for err := l.join(); ; {
		var names []string
		var watch recipes.Watch
		if l.bell {
			_, _, watch, _ = l.c.GetW("/bell")
			names, _, _ = l.c.Children("/")
		} else {
			names, _, watch, _ = l.c.ChildrenW("/")
		}
		if err != nil || l.place(names) == 0 {
			return err
		}
		recipes.Await(l.c, watch)
	}
}

func (l *crowder) Release() error {
	err := l.base.Release()
	if l.bell {
		_, err = l.c.Set("/bell", nil, -1)
	}
	return err
}

// hopeful leaves a node that it may have made for its next acquire to find, though there may be none.
type hopeful struct{ base }

func (l *hopeful) Acquire(recipes.Limit) error {
	if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}

func (l *hopeful) Release() error {
	for {
		if err := l.c.Delete(prize, -1); !errors.Is(err, zk.ErrConnectionClosed) {
			return nil
		}
	}
}

// deaf has a thread that never rests, and never gives the lost signal.
type deaf struct {
	base
	over recipes.Latch
}

func (l *deaf) Lost() recipes.Signal { return &recipes.Latch{} }

func (l *deaf) Acquire(limit recipes.Limit) error {
	err := l.base.Acquire(limit)
	if err == nil {
		l.over.Reset()
		l.c.Go(func() {
			for !l.over.Fired() {
				l.c.Checkpoint()
				l.c.Sleep(time.Second)
			}
		})
	}
	return err
}

func (l *deaf) Release() error {
	l.over.Fire()
	return l.base.Release()
}

// dawdler takes two naps before it deletes its node, and only then looks at a field that makes it forget to.
type dawdler struct {
	base
	background, forgets bool
}

func (l *dawdler) Acquire(limit recipes.Limit) error {
	l.forgets = l.c.Rand(2) == 1
	return l.base.Acquire(limit)
}

func (l *dawdler) Release() error {
	if l.background {
		l.c.Go(func() {
			l.c.Sleep(time.Millisecond)
			l.c.Checkpoint()
			_ = l.finish()
		})
		return nil
	}
	l.c.Checkpoint()
	return l.finish()
}

func (l *dawdler) finish() error {
	if l.c.Sleep(time.Millisecond); l.forgets {
		return nil
	}
	return l.base.Release()
}

// twoSided makes a new read side for each use.
type twoSided struct{ base }

func (l *twoSided) Reader() recipes.Lock { return &dawdler{base: l.base} }

// impatient hands its node to a thread, and leaves it behind if the limit runs out before that has answered.
type impatient struct{ base }

func (l *impatient) Acquire(limit recipes.Limit) error {
	if err := l.base.Acquire(recipes.Limit{}); err != nil {
		return err
	}
	return l.c.Wait(limit, l.c.Go(func() {}))
}

func TestBlindSpots(t *testing.T) {
	var none recipes.Recipe
	timed, noHerd := recipes.Recipe{Timed: true}, recipes.Recipe{NoHerd: true}
	threads := trial(1, history.Herd, noHerd, func(b base) recipes.Lock { return &crowder{base: b} })
	threads.Threads = 3
	under := func(fault faults.Kind, s searchtest.Search) searchtest.Search {
		s.Faults, s.MaxFaults = faults.Set{fault}, 1
		return s
	}
	for name, s := range map[string]searchtest.Search{
		"an unfair semaphore": trial(3, history.Fairness, recipes.Recipe{Fair: true, Permits: 2},
			func(b base) recipes.Lock { return &jumper{base: b} }),
		"a herd of threads":     threads,
		"a herd woken by a set": trial(3, history.Herd, noHerd, func(b base) recipes.Lock { return &crowder{b, true} }),
		"an error after the deadline": under(faults.Drop, trial(1, history.Orphan, timed,
			func(b base) recipes.Lock { return &hopeful{b} })),
		"no lost signal from a busy lock": under(faults.Expire, trial(1, history.LossNotice, none,
			func(b base) recipes.Lock { return &deaf{base: b} })),
		"a field past a helper's checkpoint": trial(1, history.Orphan, none,
			func(b base) recipes.Lock { return &dawdler{base: b, background: true} }),
		"a field past a reader's checkpoint": trial(1, history.Orphan, none, func(b base) recipes.Lock { return &twoSided{b} }),
		"a wait that ends within one step":   trial(1, history.Orphan, timed, func(b base) recipes.Lock { return &impatient{b} }),
	} {
		t.Run(name, func(t *testing.T) { mustRefute(t, s, s.Property) })
	}
}
