package judge

import (
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Lock is the Spec of a mutex, a read-write lock or a semaphore.
var Lock = &Spec{
	Name: "lock", Properties: history.Properties(), HasHolds: true,
	newRules: func(j *Judge) rules { return &lockRules{Judge: j} }, untested: untestedOfLock,
}

type lockRules struct {
	*Judge
	// election is set if the holds are leaderships.
	election   bool
	contenders []contender // from client 1
	// nodes are in the order of their creation.
	nodes []node
	// removed has those that have gone, in the order of their going.
	removed []node
	// persistent has the paths of the persistent nodes that clients have made, and that are still there.
	persistent []string
	// rewritten has the paths of the nodes whose data a fair lock has changed, and in which it may be keeping its queue.
	rewritten []string
	// waitsOutside is set once an acquire has listed the queue again and again over a long time, without joining it.
	waitsOutside bool
	// asked counts the acquires that have begun.
	asked int
	// pastLimit has the acquires that have reached their limit, and have yet to return.
	pastLimit []acquireRef
	// renumbering is set once a directory has run out of sequence numbers, after which its queue must start afresh.
	renumbering bool
}

type acquireRef struct {
	*contender
	id int
}

// attempt is what the judge knows of an acquire beyond its state. It depends on time, so the model checker has none of it.
type attempt struct {
	// These are the times of its call, its last change to the tree before it held, and its successful return.
	began, lastWrite, heldFrom time.Duration
	// lastCall is the number of its latest call.
	lastCall int
	// lostPlace is set once it has lost its connection, or someone else has deleted its node.
	lostPlace bool
	limit     limit
	place
	standing
	takeover
	conduct
}

// conduct is what is kept of an acquire only to find the cause of a failure.
type conduct struct {
	// askedEntry and heldEntry are the indexes in the history of its call and its success.
	askedEntry, heldEntry int
	// These are from when it began to hold: how many calls its client had made and had lost, and whether it still waited on a watch.
	callsAtHold, lostAtHold int
	watchesAtHold           bool
	// downgrades is set if its thread was holding already, and saidLimit if its error said that its limit was reached.
	downgrades, saidLimit bool
	// releasedAt is when its release began.
	releasedAt time.Duration
	// releaseUpset is set if its client was disconnected at some time during the release.
	releaseUpset bool
}

// contender is a client of a lock.
type contender struct {
	*client
	acquires Acquires
	// waiting has the IDs of the acquires that have yet to return.
	waiting []int
	// releasing is the ID of the acquire whose release is under way, or 0. Of several, it is the latest.
	releasing int
	attempts  []attempt // from acquire 1
	// beforeCrash is how many of its acquires were made by processes that have since died.
	beforeCrash int
	// over is how many of its first acquires are known to be over, so that a long run need not look at them again.
	over    int
	calls   []*znode.Call
	watches []watch
	// lost has the numbers of the calls that have failed with no reply.
	lost []int
}

func (c *contender) wasLost(call *znode.Call) bool { return slices.Contains(c.lost, call.Caller.Call) }

func (c *contender) attempt(id int) *attempt { return &c.attempts[id-1] }

// holds yields the acquires that hold the lock and have given no lost signal, apart from re-entries.
func (c *contender) holds(yield func(*Acquire) bool) {
	for i := c.over; i < len(c.acquires); i++ {
		if a := &c.acquires[i]; a.State == Holding && !a.Lost && !a.Reentry && !yield(a) {
			return
		}
	}
}

// thread is the name of the thread that made an acquire.
func (c *contender) thread(id int) string { return c.Threads[c.acquires.At(id).Thread] }

func (l *lockRules) reset() {
	*l = lockRules{
		Judge: l.Judge, election: l.election, contenders: resized(l.contenders, len(l.clients)),
		nodes: l.nodes[:0], removed: l.removed[:0], persistent: l.persistent[:0], rewritten: l.rewritten[:0], pastLimit: l.pastLimit[:0],
	}
	for i := range l.contenders {
		c := &l.contenders[i]
		*c = contender{
			client: &l.clients[i], acquires: c.acquires[:0], waiting: c.waiting[:0],
			attempts: c.attempts[:0], calls: c.calls[:0], watches: c.watches[:0], lost: c.lost[:0],
		}
	}
}

func (l *lockRules) tidy() bool { return len(l.nodes) == 0 }

func (l *lockRules) Observe(e *event.Event) {
	var c *contender
	if e.Client != 0 {
		c = &l.contenders[e.Client-1]
	}
	if len(l.pastLimit) > 0 {
		l.checkDeadlines(e)
	}
	switch {
	case e.Kind <= event.Lost:
		l.observeLockCall(c, e)
	case e.Kind == event.Committed:
		l.observeCommit(c, e.Call, e.Changes)
	case e.Kind == event.Still:
		l.checkStill()
	case e.Kind == event.RunEnded:
		l.checkOrphans()
		l.checkLeaks()
		l.countCosts()
	case c != nil:
		c.followWatches(e)
		l.observeClient(c, e)
	}
}

func (l *lockRules) observeClient(c *contender, e *event.Event) {
	switch e.Kind {
	case event.Called:
		if id := e.Call.Caller.Acquire; id != 0 {
			c.attempt(id).lastCall = e.Call.Caller.Call
			c.attempt(id).limit.calls++
			l.placeCalled(c, id, e.Call)
			if e.Call.Op.IsWrite() && l.waitsInGoodOrder(c, id) {
				c.attempt(id).takeoverWrite = e.Call.Caller.Call
			}
		}
		c.calls = append(c.calls, e.Call)
	case event.Accessed:
		l.usedWithoutLock = l.usedWithoutLock || !slices.ContainsFunc(c.acquires[c.over:], func(a Acquire) bool { return a.Thread == e.Thread && a.State == Holding })
	case event.Replied:
		if e.Reply == nil {
			c.lost = append(c.lost, e.Call.Caller.Call)
		}
		if id := e.Call.Caller.Acquire; id != 0 && e.Reply != nil {
			l.placeAnswered(c, id, e.Call, e.Reply)
			t := c.attempt(id)
			// A library may be removing a node in the background while the acquire is in a back-off.
			if mayBeCleanUp := e.Call.Caller.Lingering || e.Call.Op == znode.Delete; t.limit.reached && !mayBeCleanUp && t.limit.answered <= l.calmSince(c.client) {
				t.limit.answered = l.now
			}
			if t.learn(e.Call, e.Reply); t.lookedAt == 0 && !e.Call.Op.IsWrite() {
				t.lookedAt = l.now
			}
		} else if slices.Contains(c.waiting, id) { // it may have begun after the connection was lost
			c.attempt(id).losePlace()
		}
	case event.Notified:
		for _, id := range c.waiting {
			c.attempt(id).onWatch = false
		}
	case event.TimerFired:
		if id := e.Acquire.ID; id != 0 && slices.Contains(c.waiting, id) && !l.election {
			c.attempt(id).limit = limit{reached: true, at: l.now, busy: c.busyBy(l.now)}
			l.pastLimit = append(l.pastLimit, acquireRef{c, id})
		}
	case event.Disconnected, event.Expired:
		for _, id := range c.waiting {
			c.attempt(id).losePlace()
		}
	case event.Crashed:
		l.forgetProcess(c)
	default:
	}
}

// forgetProcess ends all that a client had under way when it died, since it may start again.
func (l *lockRules) forgetProcess(c *contender) {
	for i := c.beforeCrash; i < len(c.acquires); i++ {
		if a := &c.acquires[i]; !a.Over() {
			a.State = GaveUp
		}
	}
	c.beforeCrash, c.waiting, c.releasing, c.watches = len(c.acquires), c.waiting[:0], 0, c.watches[:0]
	l.pastLimit = slices.DeleteFunc(l.pastLimit, func(a acquireRef) bool { return a.contender == c })
}

// entries has the entry of the history for each event of a lock. A release that fails is an Info,
// and not one that did not happen, since the client does leave.
var entries = [...]struct {
	history.Type
	history.Func
}{
	event.Acquiring: {history.Invoke, history.Acquire}, event.Acquired: {history.OK, history.Acquire},
	event.AcquireFailed: {history.Failed, history.Acquire},
	event.Releasing:     {history.Invoke, history.Release}, event.Released: {history.OK, history.Release},
	event.ReleaseFailed: {history.Info, history.Release}, event.Lost: {history.Info, history.Lost},
}

func (l *lockRules) observeLockCall(c *contender, e *event.Event) {
	c.acquires.Apply(e)
	a := &e.Acquire
	entry := history.Event{Process: c.Threads[e.Thread], Type: entries[e.Kind].Type, F: entries[e.Kind].Func, Mode: a.Mode, Error: e.Err}
	switch e.Kind {
	case event.Acquiring:
		l.asked++
		for c.acquires[c.over].Over() {
			c.over++
		}
		c.waiting = append(c.waiting, a.ID)
		c.attempts = append(c.attempts, attempt{began: l.now, place: place{asked: l.asked, window: len(c.calls)}})
		c.attempt(a.ID).askedEntry, c.attempt(a.ID).downgrades = len(l.history), c.acquires.Downgrades(a.ID)
		entry.Permits = c.Recipe.Permits
	case event.Acquired, event.AcquireFailed:
		c.waiting = slices.DeleteFunc(c.waiting, func(id int) bool { return id == a.ID })
		c.attempt(a.ID).saidLimit = e.SaysLimit
	case event.Releasing:
		c.releasing, c.attempt(a.ID).releasedAt = a.ID, l.now
	default:
		t := c.attempt(a.ID)
		t.releaseUpset = !c.connected || c.calmFrom > t.releasedAt
		if c.releasing == a.ID {
			c.releasing = 0
		}
	}
	var predecessors []acquireRef
	if e.Kind == event.Acquired {
		t := c.attempt(a.ID)
		t.heldFrom, t.heldEntry, t.callsAtHold, t.watchesAtHold = l.now, len(l.history), len(c.calls), c.sleepsOnWatch(a.ID)
		t.lostAtHold = len(c.lost)
		predecessors = l.conflictingHolds(c, a)
		l.endLeases(predecessors)
		entry.Session, entry.Token, entry.HasToken = l.restsOn(c, a.ID), a.Token, a.HasToken
	}
	for _, entry.Lock = range c.Locks {
		l.write(c.id, &entry, a.Reentry)
	}
	// These checks come after the entry, so that a failure's story ends with the event that shows it.
	switch e.Kind {
	case event.Acquired:
		for _, earlier := range predecessors {
			l.checkNoticeInTime(earlier.contender, earlier.acquires.At(earlier.id), c.thread(a.ID))
		}
		l.checkReturn(c, e)
		l.checkFairness(c, a.ID)
		l.evidence |= EvidenceOf(e) | l.company(c, a.Mode)
	case event.AcquireFailed:
		l.checkReturn(c, e)
	case event.Releasing:
		l.checkDeletionNoticed(c, a.ID)
	default:
	}
}

// holdsOn reports whether the client has a hold that rests on a session, and has given no lost signal for it.
func (l *lockRules) holdsOn(client int, session znode.SessionID) bool {
	return slices.ContainsFunc(l.contenders[client-1].acquires, func(a Acquire) bool { return a.Session == session && a.State == Holding && !a.Lost })
}
