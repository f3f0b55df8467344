package zkconn

import (
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/gozk"
	"github.com/zksim/zksim/internal/zk/znode"
)

// lease is how long the session is known to last. go-zookeeper cannot be left to notice a dead link in time: it waits for
// a write that a full socket has blocked, and takes any packet for a sign of life, though the server may be hearing nothing.
//
// So a hold is trusted for only half a session timeout from the sending of the last write that was answered, since
// only a leader with a quorum can answer one. The other half allows for the leader hearing of a follower's clients only at its pings.
type lease struct {
	renewed time.Time
	// timeout is the session's, as it was granted on the connection that Status.Breaks numbers grantedOn.
	timeout   time.Duration
	grantedOn int
	// probing is set while a probe is under way, and probed is when the last one began.
	probing bool
	probed  time.Time
	// alarm wakes the loop for the next probe, or for the end of the lease.
	alarm *time.Timer
}

func (l *lease) end() time.Time { return l.renewed.Add(l.timeout / 2) }

// due is when to renew. That leaves a third of the timeout for the answer, as go-zookeeper's pings do.
func (l *lease) due() time.Time { return l.renewed.Add(l.timeout / 6) }

// record takes the outcome of a request that was sent at that time. A write that is not permitted goes through the leader too.
func (l *lease) record(request *znode.Request, outcome gozk.Outcome, sent time.Time) {
	if request.Op.IsWrite() && (outcome.Reply != nil || errors.Is(outcome.Refusal, zk.ErrNoAuth)) && sent.After(l.renewed) {
		l.renewed = sent
	}
}

func passed(t time.Time) bool { return !time.Now().Before(t) }

func (h *host) relies() bool { return h.hold != nil && h.hold.isWon && !h.hold.isLost }

// keepLease renews the lease while a hold relies on it, and ends those holds if it runs out.
func (c *Client) keepLease() {
	l := &c.lease
	if l.alarm != nil {
		l.alarm.Stop()
	}
	if !slices.ContainsFunc(c.active, (*host).relies) {
		return
	}
	if passed(l.end()) {
		for _, h := range c.active {
			if h.relies() {
				h.hold.lose()
			}
		}
		return
	}
	wake := l.probed.Add(l.timeout / 24) // a probe that has failed is not repeated at once
	if l.due().After(wake) {
		wake = l.due()
	}
	if !l.probing && passed(wake) {
		c.probe()
	}
	if l.probing || l.end().Before(wake) {
		wake = l.end()
	}
	l.alarm = time.AfterFunc(time.Until(wake), func() { c.inbox.Post(func() {}) })
}

// probe makes a write that changes nothing.
func (c *Client) probe() {
	c.lease.probing, c.lease.probed = true, time.Now()
	request := &znode.Request{Op: znode.Multi, Ops: []znode.Request{{Op: znode.Check, Path: "/", Version: znode.AnyVersion}}}
	c.perform(request, func(gozk.Outcome) { c.lease.probing = false })
}
