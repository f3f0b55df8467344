package judge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

const first, second = "/l/n-0000000001", "/l/n-0000000002"

var still = event.Event{Kind: event.Still}

func TestOrphan(t *testing.T) {
	leave := func(c *client, times int) *client {
		for i := range times {
			c.ask().create(fmt.Sprint("/private/", i)).hold().release()
		}
		return c
	}
	judgeAll(t, []lockCase{
		{"a node that others list", queue, func(c1, c2, _ *client) { c2.list("/l"); c1.ask().create("/l/a").timeOut().end() }, history.Orphan},
		{"a node that another watches", queue, func(c1, c2, _ *client) { c1.ask().create("/l/a").timeOut(); c2.watch("/l/a").end() }, history.Orphan},
		{"a node that nobody reads", queue, func(c1, c2, _ *client) { c2.ask().list("/l").hold().release(); leave(c1, 1).end() }, ""},
		{"a node when nobody else has had the lock", queue, func(c1, _, _ *client) { leave(c1, 1).end() }, history.Orphan},
		{"a node whose owner is the only one alive", queue, func(c1, c2, _ *client) { c2.ask().say(event.Crashed); leave(c1, 1).end() }, ""},
		{"a node that a stuck waiter never reads", queue, func(c1, c2, _ *client) {
			leave(c1, 1)
			c2.ask().list("/l").fromOutside(still)
		}, history.Progress},
		{"a node beside which another looked for its own", queue, func(c1, c2, c3 *client) {
			c2.ask().say(event.Disconnected).connect().list("/private").hold().release()
			c3.ask().hold().release()
			leave(c1, 1).end()
		}, ""},
		{"a node behind which its own client waits", queue, func(c1, c2, _ *client) {
			c2.ask().hold().release()
			leave(c1, 1).ask().create("/private/1").watch("/private/0").end()
		}, history.Orphan},
		{"such nodes that pile up", queue, func(c1, c2, _ *client) { c2.ask().list("/l").hold().release(); leave(c1, 3).end() }, history.Orphan},
		{"a node removed late", queue, func(c1, _, _ *client) { c1.ask().create("/l/b").timeOut().remove("/l/b").end() }, ""},
		{"a node taken over by the next acquire", queue, func(c1, _, _ *client) { c1.ask().create("/l/a").timeOut().ask().hold().end() }, ""},
		{"a dead process's node", queue, func(c1, _, _ *client) { c1.ask().create("/l/a").say(event.Crashed).say(event.Started).end() }, ""},
		{"a node that keeps a waiter asleep", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/a").timeOut()
			c2.ask().watch("/l/a").fromOutside(still)
		}, history.Orphan},
	})
}

func TestFairness(t *testing.T) {
	// The node that is waited for is an earlier acquire's.
	behindOwner := func(c *client) *client { return c.ask().create("/l/owner").timeOut().ask() }
	settled := func(c *client) *client { return behindOwner(c).create("/l/a").watch("/l/owner") }
	fairSemaphore := recipes.Recipe{Fair: true, Permits: 2}
	poll := func(c *client, dir string, times int) {
		for behindOwner(c); times > 0; times-- {
			c.wait(time.Second).list(dir)
		}
	}
	judgeAll(t, []lockCase{
		{"a newcomer passes a waiter", queue, func(c1, c2, _ *client) { settled(c1); c2.ask().hold() }, history.Fairness},
		{"with no promise", recipes.Recipe{}, func(c1, c2, _ *client) { settled(c1); c2.ask().hold() }, ""},
		{"both asked together", queue, func(c1, c2, _ *client) { c2.ask(); settled(c1); c2.hold() }, ""},
		{"the waiter had only made a marker", queue, func(c1, c2, _ *client) { c1.ask().create("/m/a"); c2.ask().create("/m/b").hold() }, ""},
		{"the waiter went on after its watch", queue, func(c1, c2, _ *client) { settled(c1).list("/l"); c2.ask().hold() }, ""},
		{"the waiter was woken", queue, func(c1, c2, _ *client) { settled(c1).say(event.Notified).list("/l"); c2.ask().hold() }, history.Fairness},
		{"the waiter lost its connection", queue, func(c1, c2, _ *client) { settled(c1).say(event.Disconnected); c2.ask().hold() }, ""},
		{"several of its threads read at once", queue, func(c1, c2, c3 *client) {
			c3.ask().create("/l/c").hold()
			c1.ask()
			for range 3 {
				c1.wait(time.Second).send(znode.Request{Op: znode.GetData, Path: "/l/c"})
			}
			c3.release()
			c2.ask().hold()
		}, ""},
		{"the waiter's call failed", queue, func(c1, c2, _ *client) {
			settled(c1).say(event.Notified).send(znode.Request{}).emit(event.Event{Kind: event.Replied, Call: c1.call})
			c2.ask().hold()
		}, ""},
		{"the waiter's session has ended", queue, func(c1, c2, _ *client) { settled(c1).expire(); c2.ask().hold() }, ""},
		{"the waiter reached its limit", queue, func(c1, c2, _ *client) { settled(c1).reachLimit(); c2.ask().hold() }, ""},
		{"the waiter was giving up", queue, func(c1, c2, _ *client) {
			settled(c1).say(event.Notified).remove("/l/a")
			c2.ask().hold().release()
			c1.timeOut()
		}, ""},
		{"the waiter went to the back", queue, func(c1, c2, _ *client) {
			settled(c1).say(event.Notified).remove("/l/a")
			c2.ask().hold().release()
			c1.hold()
		}, history.Fairness},
		{"the waiter polls", queue, func(c1, c2, _ *client) { poll(c1, "/l", 3); c2.ask().hold() }, history.Fairness},
		{"the waiter retries while it is cut off", queue, func(c1, c2, _ *client) { poll(c1.say(event.Disconnected), "/l", 3); c2.ask().hold() }, ""},
		{"the waiter has looked twice", queue, func(c1, c2, _ *client) { poll(c1, "/l", 2); c2.ask().hold() }, ""},
		{"the waiter has only read its settings", queue, func(c1, c2, _ *client) { poll(c1, "/settings", 3); c2.ask().hold() }, ""},
		{"the waiter has only watched its settings", queue, func(c1, c2, _ *client) { behindOwner(c1).watch("/settings"); c2.ask().hold() }, ""},
		{"the waiter watches a queue that is kept as data", queue, func(c1, c2, _ *client) {
			c1.ask().commit(znode.Request{Op: znode.SetData, Path: "/l"}, znode.Event{Type: znode.NodeDataChanged, Path: "/l"}).watch("/l")
			c2.ask().hold()
		}, history.Fairness},
		{"the waiter has listed the queue on its way in", queue, func(c1, c2, _ *client) { poll(c1, "/l", 3); c2.ask().takeNumber(first).hold() }, ""},
		{"the waiter then takes a later number", queue, func(c1, c2, _ *client) {
			poll(c1, "/l", 3)
			c2.ask().create("/m/b").takeNumber(first)
			c1.takeNumber(second)
			c2.hold().release()
			c1.hold()
		}, ""},
		{"the waiter waits outside the queue", queue, func(c1, c2, _ *client) { poll(c1, "/l", 10); c2.ask().takeNumber(first).hold() }, history.Fairness},
		{"the waiter's calls are slow on its way in", queue, func(c1, c2, _ *client) {
			poll(c1, "/l", 3)
			for range 4 {
				c1.send(znode.Request{Op: znode.Exists, Path: "/settings"}).wait(1400 * time.Millisecond).replied()
			}
			c2.ask().takeNumber(first).hold()
		}, ""},
		{"the waiter outside the queue stalls", queue, func(c1, c2, _ *client) {
			poll(c1, "/l", 10)
			c1.say(event.Stalled)
			c2.ask().takeNumber(first).hold()
		}, history.Fairness},
		{"the higher number goes first", queue, func(c1, c2, _ *client) { c2.ask(); c1.ask().takeNumber(first); c2.takeNumber(second).hold() }, history.Fairness},
		{"the lower number goes first", queue, func(c1, c2, _ *client) { c2.ask(); c1.ask().takeNumber(first); c2.takeNumber(second); c1.hold() }, ""},
		{"a permit is left for the waiter", fairSemaphore, func(c1, c2, _ *client) { settled(c1); c2.ask().hold() }, ""},
		{"the last permit is taken", fairSemaphore, func(c1, c2, c3 *client) { c3.ask().hold(); settled(c1); c2.ask().hold() }, history.Fairness},
		{"a reader passes a reader", queue, func(c1, c2, _ *client) {
			behindOwner(c1).timeOut().askToRead().watch("/l/owner")
			c2.askToRead().hold()
		}, ""},
	})
}

func TestSleepingBesideAFreePermit(t *testing.T) {
	two := recipes.Recipe{Permits: 2}
	judgeAll(t, []lockCase{
		{"one of two permits is free", two, func(c1, c2, _ *client) { c1.ask().hold(); c2.ask().fromOutside(still) }, history.Progress},
		{"both are taken", two, func(c1, c2, c3 *client) { c1.ask().hold(); c2.ask().hold(); c3.ask().fromOutside(still) }, ""},
		{"a reader beside a reader", queue, func(c1, c2, _ *client) { c1.askToRead().hold(); c2.askToRead().fromOutside(still) }, history.Progress},
		{"a reader behind a writer", queue, func(c1, c2, c3 *client) { c1.askToRead().hold(); c2.ask(); c3.askToRead().fromOutside(still) }, ""},
	})
}

func TestDeadline(t *testing.T) {
	const long = 2 * sessionTimeout
	early := event.Event{Kind: event.AcquireFailed, Early: true, TimedOut: true}
	callSlowly := func(c *client, times int) *client {
		for range times {
			c.send(znode.Request{}).wait(time.Second).replied()
		}
		return c
	}
	lateInAFault := func(c1, _, _ *client) { c1.ask().suffer(faults.Outage, long).reachLimit().wait(long).timeOut() }
	judgeAll(t, []lockCase{
		{"it sleeps on", queue, func(c1, _, _ *client) { c1.ask().watch("/l/a").reachLimit().wait(long).say(event.Notified) }, history.Deadline},
		{"it polls on", queue, func(c1, _, _ *client) { c1.ask().reachLimit().wait(long).list("/l") }, history.Deadline},
		{"it ends its back-off first", queue, func(c1, _, _ *client) { c1.ask().reachLimit().wait(2 * time.Second).list("/l").timeOut() }, ""},
		{"its call is slow", queue, func(c1, _, _ *client) { c1.ask().reachLimit().send(znode.Request{}).wait(long).replied().timeOut() }, ""},
		{"its calls queue behind other threads'", queue, func(c1, _, _ *client) { callSlowly(c1.ask().reachLimit(), 12).timeOut() }, ""},
		{"it goes on calling", queue, func(c1, _, _ *client) { callSlowly(c1.ask().reachLimit(), 120).timeOut() }, history.Deadline},
		{"it sleeps on after a reconnection", queue, func(c1, _, _ *client) {
			c1.ask().wait(time.Second).say(event.Disconnected).connect().watch("/l/a").reachLimit().wait(long).say(event.Notified)
		}, history.Deadline},
		{"it backs off after a reconnection", queue, func(c1, _, _ *client) {
			c1.ask().wait(time.Second).say(event.Disconnected).connect().reachLimit().wait(long).list("/l").timeOut()
		}, ""},
		{"it polls on after a reconnection", queue, func(c1, _, _ *client) {
			c1.ask().wait(time.Second).say(event.Disconnected).connect().reachLimit().wait(time.Second).list("/l").wait(long).list("/l")
		}, history.Deadline},
		{"it cleans up in the background while it backs off", queue, func(c1, _, _ *client) {
			c1.ask().wait(time.Second).say(event.Disconnected).connect().reachLimit().wait(time.Second).remove("/l/old").wait(long).list("/l").timeOut()
		}, ""},
		{"it overruns during a fault", queue, lateInAFault, ""},
		{"it promises not to", recipes.Recipe{NoOverruns: true}, lateInAFault, history.Deadline},
		{"it times out early", queue, func(c1, _, _ *client) { c1.ask().emit(early) }, history.Deadline},
		{"a stall runs out its own timer", queue, func(c1, _, _ *client) { c1.ask().wait(time.Second).say(event.Stalled).emit(early) }, ""},
	})
}

func TestLostSignals(t *testing.T) {
	const long = 2 * sessionTimeout
	cutOff := func(c *client, known time.Duration) *client { return c.say(event.Disconnected).wait(known).expire() }
	judgeAll(t, []lockCase{
		{"silent for half a session", queue, func(c1, c2, _ *client) { cutOff(c1.ask().holdWithSignal(), sessionTimeout/2); c2.ask().hold() }, history.LateNotice},
		{"silent for a quarter", queue, func(c1, c2, _ *client) { cutOff(c1.ask().holdWithSignal(), sessionTimeout/4); c2.ask().hold() }, ""},
		{"with a token", queue, func(c1, c2, _ *client) { cutOff(c1.ask().holdLease(1), long); c2.ask().holdLease(2) }, ""},
		{"with no signal", queue, func(c1, c2, _ *client) { cutOff(c1.ask().hold(), long); c2.ask().hold() }, ""},
		{"while paused", queue, func(c1, c2, _ *client) {
			cutOff(c1.ask().holdWithSignal().suffer(faults.Pause, long), long)
			c2.ask().hold()
		}, ""},
		{"while it asks the servers", queue, func(c1, c2, _ *client) { cutOff(c1.ask().holdWithSignal(), long).say(event.Asking); c2.ask().hold() }, ""},

		{"silent after an expiry", queue, func(c1, _, _ *client) { c1.ask().holdWithSignal().say(event.Silent) }, history.LossNotice},
		{"while its check is stalled", queue, func(c1, _, _ *client) { c1.ask().holdWithSignal().send(znode.Request{}).wait(long).say(event.Silent) }, ""},
		{"silent after a deletion", queue, func(c1, c2, _ *client) {
			c2.list("/l")
			c1.ask().create("/l/a").holdWithSignal().deletedByHand("/l/a").wait(long).release()
		}, history.LossNotice},
		{"released soon after one", queue, func(c1, _, _ *client) {
			c1.ask().create("/l/a").holdWithSignal().deletedByHand("/l/a").wait(time.Second).release()
		}, ""},
	})
}

func TestStaleHolds(t *testing.T) {
	judgeAll(t, []lockCase{
		{"its node is deleted by hand", queue, func(c1, c2, _ *client) { c1.ask().create("/l/a").hold().deletedByHand("/l/a"); c2.ask().hold() }, ""},
		{"just before it holds", queue, func(c1, c2, _ *client) { c1.ask().create("/l/a").deletedByHand("/l/a"); c2.ask().hold(); c1.hold() }, ""},
		{"and it has seen that", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/b").deletedByHand("/l/b").list("/l")
			c2.ask().hold()
			c1.hold()
		}, history.Exclusion},
		{"its next hold is valid again", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/a").hold().deletedByHand("/l/a").release().ask().create("/l/b").hold()
			c2.ask().hold()
		}, history.Exclusion},
		{"a rival breaks a lock", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/a").hold().wait(time.Second)
			c2.ask().remove("/l/a").hold()
		}, history.Exclusion},
		{"a rival takes over a lease", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/a").holdLease(1).wait(time.Second)
			c2.ask().remove("/l/a").holdLease(2)
		}, ""},
		{"a rival takes over a lease long after it reconnects", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/a").holdLease(1)
			c2.ask().say(event.Disconnected).connect().watch("/l/a").wait(time.Second).remove("/l/a").holdLease(2)
		}, ""},
		{"a rival deletes a lease as it reconnects", queue, func(c1, c2, _ *client) {
			c1.ask().create("/l/a").holdLease(1)
			c2.ask().say(event.Disconnected).wait(time.Second).connect().watch("/l/a").remove("/l/a").holdLease(2)
		}, history.Exclusion},
		{"a rival's release deletes a lease", queue, func(c1, c2, c3 *client) {
			c2.ask().holdLease(1).say(event.Releasing)
			c1.ask().create("/l/a").holdLease(2).wait(time.Second)
			c2.remove("/l/a")
			c3.ask().holdLease(3)
		}, history.Exclusion},
		{"a lease's holder is paused", queue, func(c1, c2, _ *client) {
			c1.ask().holdLease(1).suffer(faults.Pause, time.Minute)
			c2.ask().holdLease(2)
		}, ""},
		{"a lease's holder runs", queue, func(c1, c2, _ *client) { c1.ask().holdLease(1).wait(time.Minute); c2.ask().holdLease(2) }, history.Exclusion},
	})
}

func TestLeak(t *testing.T) {
	watchInTurn := func(paths ...string) func(c1, c2, c3 *client) {
		return func(c1, _, _ *client) {
			for _, path := range paths {
				c1.ask().watch(path).hold().release()
			}
			c1.end()
		}
	}
	judgeAll(t, []lockCase{
		{"a new name in each acquire", queue, watchInTurn("/a", "/b", "/c"), history.Leak},
		{"two new names", queue, watchInTurn("/a", "/b"), ""},
		{"two numbers that have gone", queue, watchInTurn(first, second), history.Leak},
		{"the same name in each", queue, watchInTurn("/a", "/a", "/a", "/a"), ""},
		{"on a session that has ended", queue, func(c1, _, _ *client) {
			c1.ask().watch(first).hold().release().ask().watch(second).hold().release().expire().end()
		}, ""},
		{"several names in one", queue, func(c1, _, _ *client) { c1.ask().watch("/a").watch("/b").watch("/c").hold().release().end() }, ""},
	})
}

func TestCosts(t *testing.T) {
	j, c := start(judge.Lock, queue)
	c[0].ask().suffer(faults.Outage, time.Minute).reachLimit().wait(time.Minute).timeOut()
	c[1].ask().commit(znode.Request{Op: znode.Create, Path: "/l"}, znode.Event{Type: znode.NodeCreated, Path: "/l"})
	c[1].holdWithSignal().say(event.Disconnected).say(event.Lost).release()
	c[2].ask().holdWithSignal().say(event.Disconnected).say(event.Lost).expire().release().end()
	if got, want := j.Outcome().Counts, (scenario.Counts{Overruns: 1, LongestOverrun: time.Minute, NodesLeft: 1, HoldsGivenUp: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAStaleHolderDoesNotCountAsSharing(t *testing.T) {
	for stale, want := range map[bool]judge.Evidence{false: judge.SawAllPermits, true: 0} {
		j, c := start(judge.Lock, recipes.Recipe{Permits: 2})
		if c[0].ask().hold(); stale {
			c[0].expire()
		}
		c[1].ask().hold()
		if got := j.Outcome().Evidence & judge.SawAllPermits; got != want {
			t.Errorf("stale %v: got %b", stale, got)
		}
	}
}
