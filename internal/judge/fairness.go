package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// place is where an acquire stands among the others, as far as a user of the lock could tell.
type place struct {
	// asked numbers the acquires of all clients, in the order in which they began.
	asked int
	// settled is how many acquires had begun when this one settled down to wait, or 0 if it has not.
	// It settles when it watches or polls something that a rival has written.
	settled int
	// settledAt is when it settled, and listed is the directory that it was listing then, if any.
	settledAt time.Duration
	listed    string
	// onWatch is set while it counts as settled only because its last call set a watch.
	onWatch bool
	// window is the index of the client's first call since this acquire last got anywhere. polls counts
	// the calls after that which repeat an earlier one after a pause, and answered is when it last had a reply.
	window, polls int
	answered      time.Duration
	// writes counts its changes to the tree, other than making directories. If the only one made a sequential node,
	// ticket is its zxid, which goes on rising when the numbers have run out.
	writes int
	ticket znode.Zxid
	// directory is that of its last sequential node.
	directory string
	// moved is set if it has written since it settled, and so may be giving up. passedBy is a hold that has overtaken it since.
	moved    bool
	passedBy acquireRef
}

// pollsToSettle is more than one, since a lock may well make a call twice on its way into the queue.
const pollsToSettle = 2

func (l *lockRules) placeCalled(c *contender, id int, call *znode.Call) {
	if !c.Recipe.Fair {
		return
	}
	p := &c.attempt(id).place
	l.waitsOutside = l.waitsOutside || call.Op == znode.GetChildren && p.isOutside(call.Path) && l.staysOutside(c, p)
	if p.onWatch { // it has gone on without being woken
		p.onWatch, p.settled = false, 0
	}
	repeats := func(earlier *znode.Call) bool {
		return earlier.Caller.Acquire == id && earlier.Op == call.Op && earlier.Path == call.Path
	}
	// A library's retries during an outage are no polls, and nor are the calls of several threads at once.
	if p.settled == 0 && c.connected && c.open == 0 && l.now > p.answered && slices.ContainsFunc(c.calls[p.window:], repeats) && l.looksAtRival(c, id, call) {
		if p.polls++; p.polls == pollsToSettle {
			l.settle(p, call)
		}
	}
}

func (l *lockRules) placeAnswered(c *contender, id int, call *znode.Call, reply *znode.Reply) {
	p := &c.attempt(id).place
	if !c.Recipe.Fair || p.settled != 0 {
		return
	}
	p.answered = l.now
	if call.Op.IsWrite() && reply.Failure() != znode.NodeExists {
		p.window, p.polls = len(c.calls), 0
	}
	if _, set := znode.WatchSetBy(&call.Request, reply.Err); set && l.looksAtRival(c, id, call) {
		l.settle(p, call)
		p.onWatch = true
	}
}

func (l *lockRules) settle(p *place, call *znode.Call) {
	p.settled, p.settledAt, p.listed, p.moved = l.asked, l.now, "", false
	if call.Op == znode.GetChildren {
		p.listed = call.Path
	}
}

// isOutside reports whether the acquire has only listed a queue, and has yet to take a number in it.
func (p *place) isOutside(queue string) bool {
	return p.settled != 0 && p.listed != "" && p.listed == queue && p.directory != queue
}

// staysOutside reports whether an acquire listed the queue so long ago that it cannot just be on its way in.
// The time before the end of a call that took a second, as a stalled one does, is left out.
func (l *lockRules) staysOutside(c *contender, p *place) bool {
	return !c.isHeldUp(l.now) && l.now-max(p.settledAt, c.heldUpUntil, l.calmSince(c.client)) >= longestBackOff
}

// looksAtRival reports whether a call concerns a node that could stand for another contender. A lock that
// reads or watches something else on its way into the queue, such as its settings, is not yet waiting.
func (l *lockRules) looksAtRival(c *contender, id int, call *znode.Call) bool {
	notices := func(path string) bool { return Notices(&call.Request, path) }
	for i := range l.nodes {
		if n := &l.nodes[i]; (n.owner != c || n.id != id) && notices(n.path) {
			return true
		}
	}
	isTicket := func(path string) bool { return notices(path) && znode.SequenceDigits(path) != "" }
	return slices.Contains(l.rewritten, call.Path) || slices.ContainsFunc(l.persistent, isTicket)
}

// wrote follows a change that the acquire has made to the node at path. create is nil unless it has made that node.
func (p *place) wrote(create *znode.Request, path string, zxid znode.Zxid) {
	if create != nil && !create.Ephemeral() && !create.Sequential() {
		return
	}
	p.writes, p.ticket, p.moved = p.writes+1, 0, true
	if create == nil || !create.Sequential() {
		return
	}
	dir, _ := znode.Split(path)
	if p.writes == 1 {
		p.ticket = zxid
	}
	if p.isOutside(dir) { // it was on its way in
		p.settled, p.onWatch = 0, false
	}
	p.directory = dir
}

// cameBefore reports whether p had settled down to wait before other began. Where each has done
// nothing but take a number in the same directory, the lower number came first, however close they were.
func (p *place) cameBefore(other *place) bool {
	if p.ticket != 0 && other.ticket != 0 && p.directory == other.directory {
		return p.ticket < other.ticket
	}
	return p.settled != 0 && p.settled < other.asked
}

// checkFairness checks, as a hold begins, that no acquire which came before it is still waiting.
func (l *lockRules) checkFairness(c *contender, id int) {
	holder, own := c.acquires.At(id), c.attempt(id)
	if !c.Recipe.Fair || holder.Reentry || c.acquires.Downgrades(id) {
		return
	}
	if by := own.passedBy; by.id != 0 && !own.lostPlace && !l.renumbering { // it was not giving up after all
		l.report(l.whyItOvertook(by).of(history.Fairness), fmt.Sprintf("%s has overtaken %s, which was already waiting", by.thread(by.id), c.thread(id)),
			l.blameWithNodes(acquireRef{c, id}))
	}
	if !c.isValid(holder) {
		return
	}
	permitsLeft := 0
	if c.Recipe.Permits > 1 {
		permitsLeft = c.Recipe.Permits - l.validHolders(holder.Mode)
	}
	for waiter := range l.waiters {
		t := waiter.attempt(waiter.id)
		if waiter.Recipe != c.Recipe || !MustWaitFor(holder.Mode, waiter.acquires.At(waiter.id).Mode) {
			continue
		}
		isAhead := t.cameBefore(&own.place)
		if l.evidence&SawQueue == 0 && (isAhead || own.cameBefore(&t.place)) {
			l.evidence |= SawQueue
		}
		switch {
		case !isAhead || !waiter.keepsPlace(t) || l.renumbering && (t.ticket == 0 || own.ticket == 0):
		case t.isOutside(own.directory) && !l.waitsOutside && !l.staysOutside(waiter.contender, &t.place):
		case t.moved && t.ticket == 0:
			if Permits(c.Recipe) == 1 {
				t.passedBy = acquireRef{c, id}
			}
		default:
			if permitsLeft--; permitsLeft < 0 {
				l.report(l.whyItOvertook(acquireRef{c, id}).of(history.Fairness), fmt.Sprintf("%s overtakes %s, which was already waiting", c.thread(id), waiter.thread(waiter.id)),
					l.blameWithNodes(waiter, c.thread(id)))
			}
		}
	}
}

// blameWithNodes blames an acquire with its nodes, and some other threads.
func (l *lockRules) blameWithNodes(a acquireRef, others ...string) scenario.Blame {
	blame := blaming(append(others, a.thread(a.id))...)
	for _, n := range l.nodes {
		if n.owner == a.contender && n.id == a.id {
			blame.Nodes = append(blame.Nodes, n.path)
		}
	}
	return blame
}

// keepsPlace reports whether a waiting acquire has kept its connection, its session and its node, and has not reached its limit.
func (c *contender) keepsPlace(t *attempt) bool {
	s := c.session(c.current)
	return c.connected && !t.lostPlace && !t.limit.reached && s != nil && !s.ended
}

// waiters yields the acquires that have yet to return.
func (l *lockRules) waiters(yield func(acquireRef) bool) {
	for i := range l.contenders {
		for _, id := range l.contenders[i].waiting {
			if !yield(acquireRef{&l.contenders[i], id}) {
				return
			}
		}
	}
}
