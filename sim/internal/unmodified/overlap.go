package unmodified

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// This file decides what the answers of polled flags prove: who holds beside whom, and on which session.

// traffic is what a client's calls and their answers say about its flag.
type traffic struct {
	// These are the sessions of its latest call, answer and answered write. They leave out those in retired.
	calledIn, answeredIn, wroteIn znode.SessionID
	// answered has each session in which its candidate has had an answer, in the order of their first answers.
	answered []znode.SessionID
	// retired are the sessions of its candidates that have resigned, as far as is known.
	retired []znode.SessionID
	// changes counts what might turn a flag off and on again: notifications, writes and changes of connection.
	changes int
	// unread is set while something that calls for a poll is on its way through a slow socket.
	unread bool
	// pollCall is the number of the last read that was sent during a poll. It may be the flag's own, so its answer calls for no other poll.
	pollCall int
}

// noteCall returns how long to hold the call back.
func (c *goClient) noteCall(session znode.SessionID, call *znode.Call) (wait time.Duration) {
	if !call.Op.IsWrite() && slices.ContainsFunc(c.threads, func(t *thread) bool { return t.flag != nil && t.flag.current != nil }) {
		c.pollCall = c.LastCall + 1
	}
	if session != c.calledIn && !slices.Contains(c.retired, session) {
		// A no from now on shows that the next yes is not left over from the last session. In real time the call's answer could come first.
		if c.threads[0].flag != nil && c.calledIn != 0 && c.run.engine.RealTime {
			wait = 4 * grain
		}
		c.calledIn = session
		c.pollAllSoon()
	}
	return wait
}

func (c *goClient) noteAnswer(session znode.SessionID, call *znode.Call) {
	if !slices.Contains(c.retired, session) {
		addOnce(&c.answered, session)
		if c.answeredIn = session; call.Op.IsWrite() {
			c.wroteIn = session
		}
	}
}

// noteClose retires a session that the client closes while it has another. Such a one may be that of a
// candidate which resigned while it was cut off, and whose library has since connected to send its last calls.
func (c *goClient) noteClose(session znode.SessionID) {
	i := slices.IndexFunc(c.answered, func(other znode.SessionID) bool { return other != session && c.Uses(other) })
	if i < 0 {
		return
	}
	c.retired = append(c.retired, session)
	for _, in := range []*znode.SessionID{&c.calledIn, &c.answeredIn, &c.wroteIn} {
		if *in == session {
			*in = c.answered[i]
		}
	}
}

func (c *goClient) noteInput(e *event.Event) {
	if e.Kind != event.Replied || e.Call.Op.IsWrite() {
		c.changes++
	}
	c.unread = c.unread || e.Kind != event.Replied || e.Call.Caller.Call != c.pollCall
}

// noteRead is called when the client's socket has been given all that has come.
func (c *goClient) noteRead() {
	if c.unread {
		c.unread = false
		c.pollAllSoon()
	}
}

func (c *goClient) pollAllSoon() {
	for _, t := range c.threads {
		t.pollSoon()
	}
}

// sessionOfLeadership is the one in which a candidate last had an answer before its flag went up, which was after a no in downIn.
// If that may be an earlier session than its latest, it is taken to be, since a stale leader conflicts with nobody.
func (c *goClient) sessionOfLeadership(downIn znode.SessionID) znode.SessionID {
	latest := cmp.Or(c.answeredIn, c.Link().Session)
	if downIn == 0 && len(c.answered) > 0 {
		downIn = c.answered[0]
	}
	if downIn == 0 || downIn == c.calledIn || slices.Contains(c.retired, downIn) || c.isFirstInLine() {
		return latest
	}
	return downIn
}

// isFirstInLine reports whether the oldest of all the clients' nodes is in the session of this one's latest answer.
func (c *goClient) isFirstInLine() bool {
	for n := range c.run.engine.Harness.Judge.Nodes() {
		return n.Session == c.answeredIn
	}
	return false
}

// confirm is called when a client's flag is up, before the judge is told. It asks every earlier holder again, and if one
// still says yes it asks this client again too. So the judge sees two together only if a yes of one lies between two of the other.
// It reports whether the term still stands.
func (t *thread) confirm(own *term) bool {
	const mostTries = 3 // a client that writes all the time never keeps still
	for try := 1; ; try++ {
		rivals, changes, asked := t.rivalTerms(), t.changes, t.World.Now()
		if len(rivals) == 0 {
			return true
		}
		polls := make([]*poll, len(rivals))
		for i, rival := range rivals {
			polls[i] = rival.flag.ask(t)
		}
		for i, p := range polls {
			t.scheduler.Await(&p.done, signal(func() bool { return rivals[i].flag.stopped }))
		}
		if len(t.rivalTerms()) == 0 {
			return true
		}
		if own.Refresh(); own.Fired() {
			return false
		}
		isNew := func(other *term) bool { return !slices.Contains(rivals, other) }
		// One rival's yes may have grown old while another was slow to answer.
		isFresh := t.changes == changes && (len(rivals) == 1 || t.World.Now()-asked < t.Timeout/4)
		if !slices.ContainsFunc(t.rivalTerms(), isNew) && (isFresh || try >= mostTries) {
			return true
		}
	}
}

// rivalTerms are the polled holds of other threads that the judge has been told of, and that have yet to end.
func (t *thread) rivalTerms() (terms []*term) {
	for _, other := range t.run.threads {
		if other != t && !other.Muted && other.flag.isUp() && other.holds() > 0 {
			terms = append(terms, other.flag.term)
		}
	}
	return terms
}

// signal is a recipes.Signal made of a condition.
type signal func() bool

func (s signal) Fired() bool { return s() }
