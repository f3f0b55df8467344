package unmodified

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// flag polls a lock's Held or a candidate's IsLeader. An answer says only what was so at some moment
// between the question and itself, and in real time those two may be seconds apart.
type flag struct {
	thread *thread
	read   func() bool
	// canRise is set if a yes after a no counts, as it does for a candidate.
	canRise bool
	stopped bool
	// current has been asked, and next is waiting for its turn. Either may be nil.
	current, next *poll
	// interval is the pause after the next answer.
	interval time.Duration
	// term is the latest spell of yeses, or nil.
	term *term
	// downIn is the session of the client's latest call when the last no was asked for.
	downIn  znode.SessionID
	failure *client.Failure
}

// poll is one question. It is done when it has been answered, or given up on.
type poll struct {
	done recipes.Latch
	// waiters are the threads that wait for it.
	waiters  []*thread
	calledIn znode.SessionID
}

// term is a hold or a leadership, as far as the polls show. It is a workload.PolledSignal.
type term struct {
	flag *flag
	// session is the one on which it rests.
	session znode.SessionID
	over    bool
	// doubt says why it is over, unless the flag has said no.
	doubt string
}

// Fired also passes on a panic of the flag's, since this is where the workload looks at it.
func (t *term) Fired() bool {
	t.flag.passOnPanic()
	return t.over
}

func (t *term) Doubt() string { return t.doubt }

func (t *term) Refresh() {
	if f := t.flag; !t.Fired() {
		f.thread.scheduler.Await(&f.ask(f.thread).done)
	}
}

// Overstay allows for a flag that has gone down and up again unseen. Only in real time can that take in a whole change of session.
func (t *term) Overstay() {
	if f, c := t.flag, t.flag.thread.goClient; f.canRise && c.run.engine.RealTime && !t.over && c.wroteIn == c.answeredIn && c.answeredIn != t.session {
		f.renew()
	}
}

func (f *flag) isUp() bool { return f != nil && !f.stopped && f.term != nil && !f.term.over }

func (f *flag) passOnPanic() {
	if f.failure != nil {
		panic(f.failure)
	}
}

// startPolling replaces the thread's flag.
func (t *thread) startPolling(read func() bool, canRise bool) {
	t.flag = &flag{thread: t, read: read, canRise: canRise}
	t.pollSoon()
}

// pollSoon has the flag read soon, and then less and less often. In virtual time the first poll comes once the client's goroutines have all blocked.
func (t *thread) pollSoon() {
	if f := t.flag; f != nil && !f.stopped {
		var soon time.Duration
		if t.run.engine.RealTime {
			soon = shortestInterval
		}
		f.interval = shortestInterval
		t.pollTimer.Hasten(soon)
	}
}

const shortestInterval = 2 * time.Millisecond

func (t *thread) pollOnTime() {
	if f := t.flag; !f.stopped && !t.Muted {
		f.ask(nil)
	}
}

// ask returns a poll that has yet to be put, so that its answer is later than all that has happened so far. The waiter may be nil.
func (f *flag) ask(waiter *thread) *poll {
	t := f.thread
	if f.next == nil {
		p := &poll{}
		f.next = p
		// A client that is blocked in its check is not acting on the answer, so its silence is taken for a no.
		t.World.Loop.After(2*max(t.Timeout, time.Second), func() {
			if !p.done.Fired() {
				if f.next == p {
					f.next = nil
				}
				f.fall("is asked again, and gives no answer")
				f.finish(p)
			}
		})
	}
	p := f.next
	if waiter != nil {
		p.waiters = append(p.waiters, waiter)
	}
	f.putNext()
	return p
}

// putNext reads the flag on a goroutine of its own, since that may block for good. It waits for any other call of the client's.
func (f *flag) putNext() {
	if f == nil || f.next == nil || f.current != nil || f.thread.busy || f.stopped {
		return
	}
	t, p := f.thread, f.next
	f.current, f.next, p.calledIn = p, nil, t.calledIn
	t.run.pace.syncClock()
	t.spawn(func() {
		var yes, returned bool
		defer func() {
			var failure *client.Failure
			if !returned {
				failure = client.Panicked(recover())
			}
			// A pause does not hold the answer back, or a paused client could not be told from one that holds on.
			t.run.pace.post(func() { f.answered(p, yes, failure) })
		}()
		yes, returned = f.read(), true
	})
}

func (f *flag) answered(p *poll, yes bool, failure *client.Failure) {
	t := f.thread
	t.run.saidYes = t.run.saidYes || yes
	switch f.current = nil; {
	case f.stopped || t.Muted || p.done.Fired():
	case !yes:
		if f.downIn, f.failure = p.calledIn, failure; t.run.engine.RealTime && f.isUp() {
			// The answer may have overtaken the end of a connection, which would explain it.
			t.World.Events.Emit(event.Event{Kind: event.Disturbed, Client: t.ID})
		}
		f.fall("")
	case !f.canRise:
	case !f.isUp():
		f.term = &term{flag: f, session: t.sessionOfLeadership(f.downIn)}
	case f.term.session != t.answeredIn && t.isFirstInLine():
		f.renew()
	}
	f.finish(p)
	if f.putNext(); !f.stopped && (f.canRise || f.isUp()) {
		t.pollTimer.Hasten(f.interval)
		f.interval = min(4*f.interval, max(t.Timeout/2, 250*time.Millisecond))
	}
}

// fall ends the term at once, even in a pause, so that the judge hears of it before it hears of a successor.
func (f *flag) fall(doubt string) {
	if f.isUp() {
		f.term.over, f.term.doubt = true, doubt
		f.thread.wake()
	}
}

// renew takes a yes for a new leadership, on the client's latest session.
func (f *flag) renew() {
	f.term.over, f.term.doubt = true, "still says that it leads, now on a new session"
	f.term, f.downIn = &term{flag: f, session: f.thread.answeredIn}, f.thread.answeredIn
}

func (f *flag) finish(p *poll) {
	p.done.Fire()
	for _, t := range slices.Concat([]*thread{f.thread}, p.waiters) {
		t.backlog = append(t.backlog, t.wake)
		t.catchUp()
	}
}

// stop ends the polls, and lets go of the rivals that wait for one.
func (f *flag) stop() {
	f.stopped = true
	f.thread.run.pace.syncClock()
	for _, p := range []*poll{f.current, f.next} {
		if p == nil {
			continue
		}
		for _, waiter := range p.waiters {
			waiter.post(waiter.wake)
		}
	}
}

// awaitAnswer keeps the workload from calling the client while its flag is being read, unless that has been given up on.
func (f *flag) awaitAnswer() {
	if f != nil && f.current != nil {
		f.thread.scheduler.Await(&f.current.done)
	}
}
