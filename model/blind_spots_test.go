package model_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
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
type deaf struct{ sentry }

func (l *deaf) Lost() recipes.Signal { return &recipes.Latch{} }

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

// tardy gives its lost signal when it gets round to it: after a sleep, or else once it has a new session.
type tardy struct {
	base
	sleep time.Duration
}

func (l *tardy) Lost() recipes.Signal {
	session := l.c.SessionID()
	if l.sleep == 0 {
		return recipes.When(func() bool { return l.c.SessionID() != session && l.c.SessionID() != 0 })
	}
	return l.c.Go(func() {
		recipes.Await(l.c, recipes.When(func() bool { return l.c.State() == zk.StateExpired }))
		l.c.Sleep(l.sleep)
	})
}

// glib takes the end of its session for a win, and leaves it to the lost signal to say otherwise.
type glib struct {
	base
	lost bool
}

func (l *glib) Lost() recipes.Signal { return recipes.When(func() bool { return l.lost }) }

func (l *glib) Acquire(recipes.Limit) error {
	for l.node = prize; ; {
		if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		if exists, _, watch, _ := l.c.ExistsW(prize); exists {
			recipes.Await(l.c, watch)
			if l.lost = watch.Event().Type == zk.EventNotWatching; l.lost {
				return nil
			}
		}
	}
}

func (l *glib) Release() error {
	if l.lost {
		return nil
	}
	return l.base.Release()
}

// shrugger holds with no token if it cannot read one, and says at once that the lock is lost.
type shrugger struct {
	base
	token int64
}

func (l *shrugger) Token() int64         { return l.token }
func (l *shrugger) Lost() recipes.Signal { return recipes.When(func() bool { return l.token == 0 }) }

func (l *shrugger) Acquire(limit recipes.Limit) error {
	err := l.base.Acquire(limit)
	if l.token = 0; err == nil {
		if _, stat, err := l.c.Get(prize); err == nil {
			l.token = stat.Read().Czxid
		}
	}
	return err
}

// veteran is a fair queue, but once it has written, its reads wait for nobody.
type veteran struct {
	base
	reads bool
	wrote *bool
}

func (l *veteran) Reader() recipes.Lock { return &veteran{l.base, true, l.wrote} }

func (l *veteran) Acquire(recipes.Limit) error {
	err := l.join()
	for err == nil && (!l.reads || !*l.wrote) {
		names, _, watch, _ := l.c.ChildrenW("/")
		if l.place(names) == 0 {
			break
		}
		recipes.Await(l.c, watch)
	}
	*l.wrote = *l.wrote || !l.reads
	return err
}

// signer adds a node with a zxid in it, and does not look for that node if the reply is lost.
type signer struct{ base }

func (l *signer) Acquire(recipes.Limit) error {
	stat, err := l.c.Set("/", nil, -1)
	if err != nil {
		return err
	}
	data := strconv.AppendInt(nil, stat.Read().Mzxid, 10)
	if l.node, err = l.c.Create("/n-", data, zk.FlagEphemeralSequential); err != nil {
		for names, _, _ := l.c.Children("/"); len(names) > 0; names = names[1:] {
			_ = l.c.Delete("/"+names[0], -1)
		}
	}
	return err
}

func (l *signer) Release() error {
	for errors.Is(l.base.Release(), zk.ErrConnectionClosed) {
	}
	return nil
}

// baker names its node after a zxid, and wrongly removes the node that it has waited for.
type baker struct{ base }

func (l *baker) Acquire(recipes.Limit) error {
	stat, _ := l.c.Set("/", nil, -1)
	l.node, _ = l.c.Create(fmt.Sprintf("/n-%04d", stat.Read().Mzxid), nil, zk.FlagEphemeral)
	names, _, _ := l.c.Children("/")
	for _, name := range names {
		if "/"+name < l.node {
			if exists, _, watch, _ := l.c.ExistsW("/" + name); exists {
				recipes.Await(l.c, watch)
				return l.c.Delete("/"+name, -1)
			}
		}
	}
	return nil
}

// gambler does without the lock on the highest of its draws.
type gambler struct{ base }

func (l *gambler) Acquire(limit recipes.Limit) error {
	if l.c.Rand(10) == 9 {
		return nil
	}
	return l.base.Acquire(limit)
}

// library is a queue in which any number may read, whatever its permits.
type library struct {
	base
	reads bool
}

func (l *library) Reader() recipes.Lock { return &library{l.base, true} }

func (l *library) Acquire(recipes.Limit) error {
	l.node, _ = l.c.Create("/n-", nil, zk.FlagEphemeralSequential)
	if l.reads {
		_, _ = l.c.Set(l.node, []byte("reads"), -1)
	}
	for {
		names, _, watch, _ := l.c.ChildrenW("/")
		if !slices.ContainsFunc(names, func(name string) bool {
			if "/"+name >= l.node {
				return false
			}
			data, _, _ := l.c.Get("/" + name)
			return !l.reads || len(data) == 0
		}) {
			return nil
		}
		recipes.Await(l.c, watch)
	}
}

// hasty, as the second client, does not retry its release once a rival has knocked. A rival polls, and hangs after an error.
type hasty struct {
	hopeful
	waited bool
}

func (l *hasty) Acquire(recipes.Limit) error {
	for ; ; l.c.Sleep(time.Second) {
		l.c.Checkpoint()
		if _, err := l.c.Create(prize, nil, zk.FlagEphemeral); err == nil {
			return nil
		} else if !errors.Is(err, zk.ErrNodeExists) {
			recipes.Await(l.c, &recipes.Latch{})
		}
		l.waited = true
		_, _ = l.c.Create("/knock", nil, zk.FlagPersistent)
	}
}

func (l *hasty) Release() error {
	if knocked, _, _ := l.c.Exists("/knock"); knocked && !l.waited && l.c.SessionID()>>8%2 == 0 {
		return l.c.Delete(prize, -1)
	}
	return l.hopeful.Release()
}

// overtaker has a thread make its node, and deletes that on a timeout, which may be before the thread has begun.
type overtaker struct{ base }

func (l *overtaker) Acquire(limit recipes.Limit) error {
	_, _, _ = l.c.Exists(prize)
	err := l.c.Wait(limit, l.c.Go(func() { _ = l.base.Acquire(recipes.Limit{}) }))
	if err != nil {
		_ = l.c.Delete(prize, -1)
	}
	return err
}

// trusting waits for news after an error, and keeps its node if it times out while it still seems connected.
type trusting struct{ hopeful }

func (l *trusting) Acquire(limit recipes.Limit) error {
	news := l.c.SessionW()
	err := l.hopeful.Acquire(limit)
	if err != nil && (l.c.Wait(limit, news) == nil || l.c.State() != zk.StateHasSession) {
		_ = l.Release()
	}
	return err
}

// mourner panics if it hears that its node has gone, and then finds no server to say that its session has.
type mourner struct{ base }

func (l *mourner) Release() error {
	_, stat, watch, err := l.c.GetW(prize)
	if l.c.Sleep(time.Second); err == nil && watch.Fired() && watch.Event().Type == zk.EventNodeDeleted {
		if errors.Is(l.c.Sync("/"), zk.ErrNoServer) && l.c.SessionID() == stat.Read().EphemeralOwner {
			panic("all alone")
		}
	}
	return l.base.Release()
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
	on := func(profile recipes.Profile, s searchtest.Search) searchtest.Search {
		s.Own[0].Profile = profile
		return s
	}
	both := on(recipes.Go, trial(1, history.Panic, none, func(b base) recipes.Lock { return &mourner{b} }))
	both.Faults, both.MaxFaults = faults.Set{faults.Expire, faults.Outage}, 2
	twice := trial(2, history.Fairness, recipes.Recipe{Fair: true}, func(b base) recipes.Lock { return &veteran{b, false, new(bool)} })
	twice.Rounds = 2
	for name, s := range map[string]searchtest.Search{
		"the highest of a wide draw": trial(2, history.Exclusion, none, func(b base) recipes.Lock { return &gambler{b} }),
		"more readers than permits": trial(3, history.Exclusion, recipes.Recipe{Permits: 2},
			func(b base) recipes.Lock { return &library{base: b} }),
		"an orphan beside a rival that polls": under(faults.Drop, trial(2, history.Orphan, none,
			func(b base) recipes.Lock { return &hasty{hopeful: hopeful{b}} })),
		"a timeout before a helper has begun": trial(1, history.Orphan, timed, func(b base) recipes.Lock { return &overtaker{b} }),
		"a timeout amid the news of a drop": under(faults.Drop, trial(1, history.Orphan, timed,
			func(b base) recipes.Lock { return &trusting{hopeful{b}} })),
		"an outage straight after an expiry": both,
		"an unfair read after a write":       twice,
		"a lost signal after a long sleep": under(faults.Expire, trial(1, history.LossNotice, none,
			func(b base) recipes.Lock { return &tardy{b, time.Minute} })),
		"a lost signal that waits for a connection": under(faults.Outage, on(recipes.Curator, trial(1, history.LossNotice, none,
			func(b base) recipes.Lock { return &tardy{base: b} }))),
		"a second hold that is lost as it begins": under(faults.Expire, on(recipes.Go, trial(2, history.Exclusion, none,
			func(b base) recipes.Lock { return &glib{base: b} }))),
		"the token of a hold that is lost as it begins": under(faults.Drop, trial(2, history.Fencing, none,
			func(b base) recipes.Lock { return &shrugger{base: b} })),
		"a late write of a zxid": under(faults.Drop, trial(1, history.Orphan, none, func(b base) recipes.Lock { return &signer{b} })),
		"a zxid in a name":       trial(2, history.Panic, none, func(b base) recipes.Lock { return &baker{b} }),
		"an unfair semaphore": trial(4, history.Fairness, recipes.Recipe{Fair: true, Permits: 2},
			func(b base) recipes.Lock { return &jumper{base: b} }),
		"a herd of threads":     threads,
		"a herd woken by a set": trial(3, history.Herd, noHerd, func(b base) recipes.Lock { return &crowder{b, true} }),
		"an error after the deadline": under(faults.Drop, trial(1, history.Orphan, timed,
			func(b base) recipes.Lock { return &hopeful{b} })),
		"no lost signal from a busy lock": under(faults.Expire, trial(1, history.LossNotice, none,
			func(b base) recipes.Lock { return &deaf{sentry{base: b}} })),
		"a field past a helper's checkpoint": trial(1, history.Orphan, none,
			func(b base) recipes.Lock { return &dawdler{base: b, background: true} }),
		"a field past a reader's checkpoint": trial(1, history.Orphan, none, func(b base) recipes.Lock { return &twoSided{b} }),
		"a wait that ends within one step":   trial(1, history.Orphan, timed, func(b base) recipes.Lock { return &impatient{b} }),
	} {
		t.Run(name, func(t *testing.T) {
			if name == "a herd of threads" {
				short.SkipUnlessThorough(t)
			}
			mustRefute(t, s, s.Property)
		})
	}
}
