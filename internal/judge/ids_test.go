package judge_test

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// loseCreate asks for a sequential node and gets no reply. The create commits when the result is called.
func (c *client) loseCreate(path string) (commit func()) {
	call := c.send(znode.Request{Op: znode.Create, Path: path[:len(path)-10], Flags: zk.FlagEphemeralSequential}).call
	c.emit(event.Event{Kind: event.Replied, Call: call})
	return func() {
		call.Reply.Zxid = znode.Zxid(*c.wait(1).now)
		c.emit(event.Event{Kind: event.Committed, Call: call, Changes: []znode.Event{{Type: znode.NodeCreated, Path: path}}})
	}
}

func (c *client) giveUpAtLimit() *client {
	return c.emit(event.Event{Kind: event.AcquireFailed, TimedOut: true, SaysLimit: true})
}

func (c *client) watchMissing(path string) *client {
	c.send(znode.Request{Op: znode.Exists, Path: path, Watch: true}).call.Reply.Err = znode.NoNode
	return c.replied()
}

// hang ends a run in which the client sleeps for ever.
func (c *client) hang() { c.say(event.Idle).fromOutside(event.Event{Kind: event.RunEnded}) }

func TestAnIDNamesTheCauseAndNotItsCircumstances(t *testing.T) {
	const a0, a1, a2, b1 = "/l/a-0000000000", "/l/a-0000000001", "/l/a-0000000002", "/l/b-0000000001"
	// missCreate has an acquire look for its node before the create commits.
	missCreate := func(c *client) {
		commit := c.ask().loseCreate(a0)
		c.list("/l").giveUpAtLimit()
		commit()
	}
	for _, test := range []struct {
		name string
		play func(c1, c2, c3 *client)
		want scenario.FailureID
	}{
		{"it deletes a lost node in place of its own", func(c1, _, _ *client) {
			missCreate(c1)
			c1.ask().takeNumber(a1).remove(a0).giveUpAtLimit().end()
		}, "orphan/create-not-found"},
		{"it deletes a lost node that it can tell from its own", func(c1, _, _ *client) {
			missCreate(c1)
			c1.ask().takeNumber(b1).remove(a0).giveUpAtLimit().end()
		}, "orphan/limit-during-create"},
		{"it holds with a lost node in place of its own", func(c1, c2, _ *client) {
			missCreate(c1)
			c2.ask().takeNumber(b1).watch(a0)
			c1.ask().takeNumber(a2).list("/l").hold()
		}, "fairness/node-of-earlier-acquire"},
		{"it goes on to another node before its limit", func(c1, _, _ *client) {
			c1.ask().loseCreate(a0)()
			c1.create("/m/a").remove("/m/a").giveUpAtLimit().end()
		}, "orphan/create-reply-lost"},
		{"it only makes a directory before its limit", func(c1, _, _ *client) {
			c1.ask().loseCreate(a0)()
			c1.send(znode.Request{Op: znode.Create, Path: "/l"}).replied().giveUpAtLimit().end()
		}, "orphan/limit-during-create"},
		{"it searches two directories as its next acquire begins", func(c1, _, _ *client) {
			commit := c1.ask().loseCreate(a1)
			c1.giveUpAtLimit().ask().create("/l/b").list("/m").list("/l").remove("/l/b").giveUpAtLimit()
			commit()
			c1.end()
		}, "orphan/create-not-found"},
		{"it reconnects, and misreads a queue that nobody else has listed", func(c1, c2, _ *client) {
			c2.ask().say(event.Disconnected).connect()
			c1.ask().takeNumber(a0)
			c2.takeNumber(b1).list("/l").hold()
		}, "fairness/misread-queue"},
		{"a bystander has yet to delete its old node", func(c1, c2, c3 *client) {
			c3.ask().create("/l/c").giveUpAtLimit().ask()
			c2.ask()
			c1.ask().takeNumber(a0)
			c2.takeNumber(b1).list("/l").hold()
		}, "fairness/misread-queue"},
		{"it sleeps on a watch for a node that has gone", func(c1, c2, _ *client) {
			c2.ask().takeNumber(a0).hold().release().remove(a0)
			c1.ask().takeNumber(b1).watchMissing(a0).hang()
		}, "progress/watches-missing-node"},
		{"it sleeps with only an earlier acquire's watch", func(c1, c2, _ *client) {
			c2.ask().takeNumber(a0).hold().release().remove(a0)
			c1.ask().takeNumber(b1).watchMissing(a0).list("/l").hold().release().remove(b1)
			c1.ask().takeNumber(a2).list("/l").hang()
		}, "progress/waits-without-watch"},
	} {
		j, c := start(judge.Lock, queue)
		if test.play(c[0], c[1], c[2]); j.Outcome().ID != test.want {
			t.Errorf("%s: got %q, want %s", test.name, j.Outcome().ID, test.want)
		}
	}
}
