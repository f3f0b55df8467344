package model

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// fault is a kind of fault that the model has. Server faults reach a client as one of these.
type fault uint8

const (
	noFault fault = iota
	expire
	drop
	outage
	crash
	restart
	overtake
	faultKinds
)

var faultNames = [faultKinds]faults.Kind{
	expire: faults.Expire, drop: faults.Drop, outage: faults.Outage, crash: faults.CrashClient, restart: faults.RestartClient, overtake: faults.OvertakenWrite,
}

const (
	maxAllowance = scenario.MostFaults
	// maxOutageFailures is how many calls one outage may fail: enough to use up Curator's retries.
	maxOutageFailures = 4
)

// options says which kinds of acquire the workload may use. Each value includes the earlier ones, and costs more states.
type options uint8

const (
	plain options = iota
	// timeouts also allows re-entry, reads and downgrades.
	timeouts
	cancellations
)

// bounds limit one search.
type bounds struct {
	allowed  [faultKinds]bool
	property history.Property
	// options is how far the workload may depart from plain acquires.
	options options
	// budget is the most faults in all.
	budget int
	// complete is set if the search leaves nothing out at that budget, so that finding no failure is a proof.
	complete bool
	// outageFailures is how many calls an outage may fail, and retries how often the workload may retry while it has no connection.
	outageFailures, retries uint8
	without                 skips
	// maxSteps bounds the inputs of one client.
	maxSteps int
}

// action is what the ensemble or the network does in a move, before the client gets its input.
type action uint8

const (
	nothing action = iota
	// serve answers the oldest call that has no answer yet.
	serve
	// commitInDoubt commits a write in doubt.
	commitInDoubt
	open
	resume
	// endSession ends the session named in the move.
	endSession
	// breakConn breaks the connection, and crashClient kills the process.
	breakConn
	crashClient
)

// move is a step of one client.
type move struct {
	to     localID
	fault  fault
	action action
	// leftInDoubt counts the writes that the move leaves in doubt, and late is the write in doubt that it commits.
	leftInDoubt uint8
	session     ordinal
	late        *writeInDoubt
	input       *input
	outcome     *outcome
}

func (m *move) cost() int { return int(min(m.fault, 1)) }

// give appends the moves in which the client, in state s, gets an input.
func (t *table) give(moves []move, from *local, s clientState, in *input, m move) []move {
	for o, next := range t.feed(s.node, in) {
		if o.options > t.options {
			continue
		}
		to := t.after(s, in, o, next)
		m.to, m.input, m.outcome = t.local(to), in, o
		moves = append(moves, m)
		// A timer that no thread waits for is not fired. It is fired after all if the step turns
		// out to poll it, or begins to wait for it in a state where it cannot fire next.
		looked := o.polled
		if to.isMidStep() && len(o.awaited) > 0 {
			looked = slices.Concat(looked, o.awaited)
		}
		for _, i := range looked {
			if timer := from.node.timers[i]; !timer.wakes && !t.without.idleTimers {
				moves = t.fireUnawaited(moves, from, i)
			}
		}
	}
	return moves
}

func (t *table) signal(moves []move, from *local, s clientState, of signal, m move) []move {
	return t.give(moves, from, s, t.input(of, nil), m)
}

func (t *table) fire(moves []move, l *local, timer int) []move {
	return t.signal(moves, l, l.clientState, signal{kind: client.TimerFired, timer: timer}, move{})
}

func (t *table) fireUnawaited(moves []move, l *local, timer int) []move {
	in := t.input(signal{kind: client.TimerFired, timer: timer}, nil)
	for o, next := range t.feed(l.node, in) {
		moves = append(moves, move{to: t.local(t.after(l.clientState, in, o, next)), input: in, outcome: o})
	}
	return moves
}

// halted reports whether nothing more is explored from l.
func (t *table) halted(l *local) bool {
	return l.violated != 0 || l.conn == crashed || l.conn == finished || t.isPastStepBound(l)
}

func (t *table) isPastStepBound(l *local) bool {
	const maxAcquires, maxCalls = 63, 100 // so that acquires fit a 64-bit mask, and counts of calls fit a byte
	return int(l.node.depth) > t.maxSteps || len(l.node.acquires) > maxAcquires || len(l.node.calls) > maxCalls
}

// freeMoves lists the moves of l that need no fault and do not depend on the tree, in the memory of moves, which must be empty.
func (t *table) freeMoves(moves []move, l *local) []move {
	if t.halted(l) {
		return moves
	}
	s := l.clientState
	switch {
	case s.instantHold != nil:
		moves = append(moves, move{to: t.local(t.endInstantHold(s))})
	case s.failing > 0:
		moves = t.failOldest(moves, l, s, move{})
	case s.disconnectPending:
		s.disconnectPending = false
		moves = t.signal(moves, l, s, signal{kind: client.Disconnected}, move{})
	default:
		moves = t.timerMoves(t.connMoves(moves, l), l)
	}
	return moves
}

func (t *table) failOldest(moves []move, l *local, s clientState, m move) []move {
	err := t.profile.Errors.InFlight
	if s.failing--; s.failing == 0 && s.unwritten {
		s.unwritten, err = false, t.profile.Errors.Unwritten
	}
	return t.signal(moves, l, s, signal{kind: client.Replied, err: err}, m)
}

func (t *table) connMoves(moves []move, l *local) []move {
	if s := l.clientState; s.inbox != nil {
		in := s.inbox.first
		s.inbox = s.inbox.rest
		if in.kind == client.Replied {
			s.served--
		}
		moves = t.give(moves, l, s, in, move{})
		if in.kind == client.Notified && t.canBeLate(l.node, in.event) {
			moves = t.signal(moves, l, s, signal{kind: client.Notified, event: in.event, late: true}, move{})
		}
	}
	switch s := l.clientState; {
	case s.conn == closedByServer:
		moves = t.breakMoves(moves, l, noFault)
	case s.conn == opening:
		s.conn, s.session, s.outage, s.outageFailures = connected, s.session+1, false, 0
		moves = t.signal(moves, l, s, signal{kind: client.Connected, session: s.session}, move{action: open})
	case s.conn == disconnected && (s.outage || s.hasEnded(s.session)):
		// A leader that has been cut off may report a session as expired although it lives on.
		moves = t.signal(moves, l, s, signal{kind: client.Expired}, move{})
	}
	for _, err := range t.profile.Errors.WhileWaiting(l.outage, l.conn == opening && l.session > 0) {
		if s := l.clientState; err != znode.OK && s.outageFailures < t.outageFailures && len(s.node.calls) > 0 {
			s.outageFailures++
			moves = t.signal(moves, l, s, signal{kind: client.Replied, err: err}, move{})
		}
	}
	return moves
}

// canBeLate is client.Process.CanBeLate for a node. While there is no call, a late watcher is no different from a late event.
func (t *table) canBeLate(n node, event znode.Event) bool {
	hears := func(w znode.Watch) bool { return w.Hears(event) }
	return t.profile.EventThread && len(n.calls) > 0 && n.timerOf(client.Dispatch) < 0 && slices.ContainsFunc(n.watches.all(), hears)
}

func (t *table) timerMoves(moves []move, l *local) []move {
	grace := -1
	for i, timer := range l.node.timers {
		switch {
		case timer.kind == client.Access, timer.kind == client.Supervision && !l.outage, !timer.wakes && !t.without.idleTimers:
		case timer.kind == client.Backoff && (l.conn == disconnected || l.conn == opening):
			// Retries are bounded, since a lock that fails at once could otherwise retry for ever while there is no connection.
			if s := l.clientState; s.retried < t.retries {
				s.retried++
				moves = t.signal(moves, l, s, signal{kind: client.TimerFired, timer: i}, move{})
			}
		case timer.kind == client.Grace:
			grace = i
		default:
			moves = t.fire(moves, l, i)
		}
	}
	if grace >= 0 && l.isStalled(moves) {
		moves = t.fire(moves, l, grace)
	}
	return moves
}

// isStalled reports whether a session timeout could pass before any of l's moves happens. If so, the lost signal is overdue.
func (l *local) isStalled(moves []move) bool {
	isPrompt := func(m move) bool {
		if m.input.kind == client.TimerFired {
			return !l.node.timers[m.input.timer].long
		}
		return !l.outage
	}
	return len(l.node.calls) == 0 && (l.conn != disconnected || l.outage) && !slices.ContainsFunc(moves, isPrompt)
}

// faultyMoves lists the moves of l that cost a fault, apart from expiry, which may change the tree.
func (t *table) faultyMoves(moves []move, l *local) []move {
	if t.halted(l) || l.isMidStep() {
		return moves
	}
	for _, f := range []fault{drop, outage, overtake} {
		// An outage can follow an expiry: the client may first have received the events for its own nodes' deletion.
		if t.allowed[f] && (l.conn == connected || l.conn == closedByServer && f == outage) {
			moves = t.breakMoves(moves, l, f)
		}
	}
	// An outage can also follow an overtaken write at once. After a mere drop, that would be the same as the outage alone.
	if s := l.clientState; t.allowed[outage] && s.conn == disconnected && !s.outage && s.inDoubt.contains(func(w writeInDoubt) bool { return w.heldUp != 0 }) {
		s.outage = true
		moves = append(moves, move{to: t.local(s), fault: outage})
	}
	for leftInDoubt, s := range t.inDoubtCases(l, len(l.node.calls), crash) {
		if t.allowed[crash] {
			moves = append(moves, move{to: t.local(s.crash()), fault: crash, action: crashClient, leftInDoubt: uint8(leftInDoubt)})
		}
		// To restart a client that has nothing left to do would only give it more rounds.
		if t.allowed[restart] && (l.node.roundsDone < t.config.Threads || len(l.node.calls) > 0) {
			s = s.crash()
			s.node, s.faulted = t.root(l.node.life+1), true
			moves = t.signal(moves, l, s, signal{kind: client.Start}, move{fault: restart, action: crashClient, leftInDoubt: uint8(leftInDoubt)})
		}
	}
	return moves
}

// breakMoves ends the connection. Any number of the calls may have been sent on
// it; the rest were still on their way to the library, and wait for the next.
func (t *table) breakMoves(moves []move, l *local, f fault) []move {
	armed := t.upToDate(l)
	for sent := int(l.served); sent <= len(l.node.calls); sent++ {
		for leftInDoubt, s := range t.inDoubtCases(l, sent, f) {
			if f == overtake && leftInDoubt == 0 {
				continue
			}
			s.conn, s.resumed, s.outage, s.faulted = disconnected, false, f == outage, true
			s.inbox, s.served, s.failing = nil, 0, uint8(sent)
			s.armed = armed
			m := move{fault: f, action: breakConn, leftInDoubt: uint8(leftInDoubt)}
			moves = t.signal(moves, l, s, signal{kind: client.Disconnected}, m)
			if t.profile.FailsFirst && sent > 0 {
				s.disconnectPending = true
				moves = t.failOldest(moves, l, s, m)
			}
			if t.profile.Errors.Unwritten != znode.OK && sent > int(l.served) && !l.leavesNewestInDoubt(sent, leftInDoubt) {
				s.unwritten, s.disconnectPending = true, false
				moves = t.signal(moves, l, s, signal{kind: client.Disconnected}, m)
				// To let it come first after an earlier fault too would double the states.
				if s.disconnectPending = true; sent == 1 && !l.faulted {
					moves = t.failOldest(moves, l, s, m)
				}
			}
		}
	}
	return moves
}

// expiry ends one of the client's sessions. It costs a fault only if the client is using the session, and could have kept it alive.
func (t *table) expiry(s link, session ordinal, changes []znode.Event) (to link, f fault, possible bool) {
	if s.uses(session) && !s.outage {
		f = expire
	}
	if s.hasEnded(session) || s.violated != 0 || f == expire && !t.allowed[expire] {
		return s, f, false
	}
	return t.expire(t.fireWatches(s, changes), session), f, true
}
