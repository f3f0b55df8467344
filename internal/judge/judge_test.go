package judge_test

import (
	"slices"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/recipes"
)

var queue = recipes.Recipe{Fair: true, NoHerd: true}

// lockCase is a run that breaks one property, or its nearest twin that breaks none.
type lockCase struct {
	name   string
	recipe recipes.Recipe
	play   func(c1, c2, c3 *client)
	want   history.Property
}

func judgeAll(t *testing.T, cases []lockCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			j, clients := start(judge.Lock, c.recipe)
			c.play(clients[0], clients[1], clients[2])
			if got, summary := verdict(j); got != c.want {
				t.Errorf("got %q (%s), want %q", got, summary, c.want)
			}
		})
	}
}

func TestLock(t *testing.T) {
	judgeAll(t, []lockCase{
		{"one holder after another", queue, func(c1, c2, _ *client) { c1.ask().hold().release(); c2.ask().hold() }, ""},
		{"two holders", queue, func(c1, c2, _ *client) { c1.ask().hold(); c2.ask().hold() }, history.Exclusion},
		{"a holder whose session has ended", queue, func(c1, c2, _ *client) { c1.ask().hold().expire(); c2.ask().hold() }, ""},
		{"a holder that closes its own session", queue, func(c1, c2, _ *client) { c1.ask().hold().close(); c2.ask().hold() }, history.Exclusion},
		{"a hold won on a session known to be over", queue, func(c1, c2, _ *client) {
			c1.ask().expire().session = 0
			c1.hold()
			c2.ask().hold()
		}, history.Exclusion},
		{"a holder that has crashed", queue, func(c1, c2, _ *client) { c1.ask().hold().say(event.Crashed); c2.ask().hold() }, ""},
		{"two readers", queue, func(c1, c2, _ *client) { c1.askToRead().hold(); c2.askToRead().hold() }, ""},
		{"a reader and a writer", queue, func(c1, c2, _ *client) { c1.askToRead().hold(); c2.ask().hold() }, history.Exclusion},
		{"as many holders as permits", recipes.Recipe{Permits: 2}, func(c1, c2, _ *client) { c1.ask().hold(); c2.ask().hold() }, ""},
		{"more holders than permits", recipes.Recipe{Permits: 2}, func(c1, c2, c3 *client) {
			c1.ask().hold()
			c2.ask().hold()
			c3.ask().hold()
		}, history.Exclusion},

		{"tokens that rise", queue, func(c1, c2, _ *client) { c1.ask().holdWith(1).release(); c2.ask().holdWith(2) }, ""},
		{"a token that repeats", queue, func(c1, c2, _ *client) { c1.ask().holdWith(2).release(); c2.ask().holdWith(2) }, history.Fencing},
		{"damaged data", queue, func(c1, _, _ *client) { c1.emit(event.Event{Kind: event.Accessed, Err: "oversells"}) }, history.Resource},
		{"a silent lost signal", queue, func(c1, _, _ *client) { c1.ask().hold().say(event.Silent) }, history.LossNotice},

		{"an error with no cause", queue, func(c1, _, _ *client) { c1.ask().say(event.AcquireFailed) }, history.Panic},
		{"an error after a disconnection", queue, func(c1, _, _ *client) { c1.ask().say(event.Disconnected).say(event.AcquireFailed) }, ""},
		{"an error after another's fault", queue, func(c1, c2, _ *client) { c2.say(event.Struck); c1.ask().say(event.AcquireFailed) }, history.Panic},
		{"an error after a server's fault", queue, func(c1, _, _ *client) {
			c1.fromOutside(event.Event{Kind: event.Struck})
			c1.ask().say(event.AcquireFailed)
		}, ""},
		{"a timeout", queue, func(c1, _, _ *client) { c1.ask().timeOut() }, ""},

		{"each waiter watches its predecessor", queue, func(c1, c2, c3 *client) {
			c1.ask().create("/l/a").hold()
			c2.ask().create("/l/b").watch("/l/a")
			c3.ask().create("/l/c").watch("/l/b")
			c1.say(event.Releasing).remove("/l/a")
		}, ""},
		{"both watch the holder", queue, func(c1, c2, c3 *client) { bothWatch(c1, c2, c3, func() {}) }, history.Herd},
		{"one has gone on to another call", queue, func(c1, c2, c3 *client) { bothWatch(c1, c2, c3, func() { c3.watch("/l/b") }) }, ""},
		{"one has made another call, and blocks on the watch", queue, func(c1, c2, c3 *client) {
			bothWatch(c1, c2, c3, func() {
				first := c3.call
				c3.watch("/l/b").emit(event.Event{Kind: event.Blocked, Call: first})
			})
		}, history.Herd},
		{"one has lost its session", queue, func(c1, c2, c3 *client) { bothWatch(c1, c2, c3, func() { c2.expire() }) }, ""},
		{"one has lost its watches", queue, func(c1, c2, c3 *client) { bothWatch(c1, c2, c3, func() { c2.say(event.WatchesDropped) }) }, ""},
	})
}

func bothWatch(c1, c2, c3 *client, beforeRelease func()) {
	c1.ask().create("/l/a").hold()
	c2.ask().create("/l/b").watch("/l/a")
	c3.ask().create("/l/c").watch("/l/a")
	beforeRelease()
	c1.say(event.Releasing).remove("/l/a")
}

func TestAHangNamesWhatEachThreadWaitsFor(t *testing.T) {
	j, c := start(judge.Lock, queue)
	c[0].ask().create("/l/a").hold().say(event.RoundsDone)
	c[1].ask().create("/l/b").watch("/l/a").say(event.Idle)
	c[2].ask()
	c[0].fromOutside(event.Event{Kind: event.RunEnded})
	want := []string{"c2 has /l/b and waits on /l/a (c1's)", "c3 has no node and keeps trying"}
	if got, summary := verdict(j); got != history.Progress || !slices.Equal(j.Outcome().Details, want) {
		t.Errorf("got %s (%s): %q", got, summary, j.Outcome().Details)
	}
}

func TestRegistry(t *testing.T) {
	for view, want := range map[string]history.Property{"c1 c2": "", "c1 c2 c3": history.Progress, "c1": history.Progress} {
		j, c := start(judge.Registry, recipes.Recipe{})
		c[2].say(event.Crashed)
		c[0].emit(event.Event{Kind: event.Saw, Text: "c1 c2"})
		c[1].emit(event.Event{Kind: event.Saw, Text: view}).end()
		if got, summary := verdict(j); got != want {
			t.Errorf("with the view [%s]: got %q (%s), want %q", view, got, summary, want)
		}
	}
}

func TestAResetForgetsTheLastRun(t *testing.T) {
	j, c := start(judge.Lock, queue)
	c[0].ask().create("/l/a").hold().say(event.Silent)
	j.Reset(c[0].setup)
	if outcome := j.Outcome(); outcome.Violation != nil || outcome.Evidence != 0 || !j.Tidy() || len(j.History()) > 0 {
		t.Errorf("got %+v", outcome)
	}
}
