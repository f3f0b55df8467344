package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
)

// connState is the state of a client's connection.
type connState uint8

const (
	// opening means that the client is asking for a new session.
	opening connState = iota
	connected
	// closedByServer means that the server has closed the connection, and the client has yet to notice.
	closedByServer
	disconnected
	// closed means that a Java handle's session has expired, and the handle has not been replaced.
	closed
	crashed
	// finished means that the client is inert, and its state has been collapsed.
	finished
)

// clientState is the whole state of one client: its process, its library, and the messages in flight between them and the ensemble.
type clientState struct {
	node  *node
	inbox *queue
	// armed are its watches that no change has yet fired.
	armed   *watchSet
	inDoubt *inDoubtList
	// instantHold is the start of a hold that was acquired and lost within one step. The client's only next move is to end that hold,
	// so that the checks see a state in which it is held.
	instantHold *event.Event
	// token is the fencing token of the current hold, if that was valid when it began. pastToken is the highest of the finished holds.
	token, pastToken tokenRank

	conn connState
	// resumed is set while its connection is not its session's first.
	resumed bool
	// session is the client's latest session, and ended has a bit for each session that is over.
	session ordinal
	ended   uint8
	// served counts the oldest calls, whose replies are in inbox. failing counts the calls that a broken connection is about to fail.
	served, failing uint8
	// unwritten is set if the last of those fails because it could not be written.
	unwritten bool
	// disconnectPending is set if the process will be told of the disconnection only after those calls have failed.
	disconnectPending bool
	// outage is set from an outage fault until the next connection. outageFailures counts the calls that it has failed.
	outage         bool
	outageFailures uint8
	// retried counts the workload's retries after an error since it last had a connection.
	retried uint8
	// faulted is set once a fault could explain an error.
	faulted  bool
	violated violation
}

// violation is the property that a client's last step violated, as an index from 1 into history.Properties. 0 means none.
type violation uint8

func (b violation) property() history.Property {
	if b == 0 {
		return ""
	}
	return history.Properties()[b-1]
}

// tokenRank maps fencing tokens, in order, to numbers above zero, so that zero can mean no token.
type tokenRank uint64

func rankOf(token int64) tokenRank { return max(tokenRank(token)^1<<63, 1) }

// local is an interned clientState, with caches of what has been computed from it.
type local struct {
	clientState
	id int
	// free, faulty and expiry are its moves that do not depend on the tree, once worked out.
	free, faulty, expiry          []move
	hasFree, hasFaulty, hasExpiry bool
	answered                      []answeredMoves
	inert                         [maxAllowance + 1]tristate
	summary                       *holdSummary
	// visit and cost are scratch for the closure that is being worked out.
	visit  uint32
	cost   uint8
	colour uint8
}

// table holds the local states, sets and caches of one client in one search. Under symmetry, clients of one recipe share a table.
type table struct {
	*automaton
	bounds
	profile *client.Profile

	locals        interned[clientState, *local]
	byID          []*local
	queues        lists[*input]
	inDoubtLists  lists[writeInDoubt]
	watchSets     interned[string, *watchSet]
	answers       interned[answerKey, *answer]
	sets          map[uint64][]*set
	closures      interned[closureKey, *closure]
	advances      map[advanceKey]*closure
	sessionEnds   interned[sessionEndKey, *set]
	starts        [][2]move
	holdSummaries interned[holdSummary, *holdSummary]
	waiters       interned[closureInput, []waiter]
	asleep        interned[*set, []sleeper]
	setCount      int
	visits        uint32
	// faultCount counts the moves that are faults, by kind. pastStepBound is set once some local state has passed the step bound.
	faultCount    [faultKinds]int64
	pastStepBound bool
}

func (t *table) local(s clientState) *local {
	return t.locals.get(s, func(id int) *local {
		t.byID = append(t.byID, &local{clientState: s, id: id})
		return t.byID[id]
	})
}

func (s *clientState) hasEnded(session ordinal) bool { return s.ended&(1<<session) != 0 }

// isMidStep reports whether the client must first finish handling a broken connection or end an instant hold. It gets no other input.
func (s *clientState) isMidStep() bool {
	return s.failing > 0 || s.disconnectPending || s.instantHold != nil
}

// uses reports whether the client still relies on that session.
func (s *clientState) uses(session ordinal) bool {
	return s.session == session && !s.hasEnded(session) &&
		(s.conn == connected || s.conn == disconnected || s.conn == finished)
}

// queue is the inputs that are on their way to a client.
type queue = list[*input]

// after returns the client's state once its process has responded to an input.
func (t *table) after(s clientState, in *input, o *outcome) clientState {
	s.node = o.next
	if s.conn == connected {
		s.retried = 0
	}
	if in.kind == client.Expired {
		s.conn = closed
	}
	if o.opens {
		s.conn = opening
	}
	if s.conn == opening || s.conn == closed {
		s.armed = nil
	}
	s.failing = min(s.failing, uint8(len(o.next.calls)))
	s.unwritten = s.unwritten && s.failing > 0
	s.instantHold = findInstantHold(o.marks)
	for i := range o.marks {
		t.follow(&s, &o.marks[i])
	}
	if failure := o.next.failure; failure != nil {
		t.follow(&s, new(failure.Event(t.id)))
	}
	if o.next.failure != nil && s.violated == 0 {
		return s.crash()
	}
	return s
}

// follow updates the client's tokens and violation for one mark of its workload.
func (t *table) follow(s *clientState, mark *event.Event) {
	if property := judge.Breaks(mark, s.faulted); property != "" {
		t.violate(s, property)
	}
	if !t.judgesToken(mark) || s.instantHold != nil && mark.Acquire.ID == s.instantHold.Acquire.ID {
		return
	}
	if mark.Kind == event.Acquired && !s.hasEnded(ordinalOf(mark.Session)) {
		s.pastToken, s.token = max(s.pastToken, s.token), rankOf(mark.Acquire.Token)
	} else if rankOf(mark.Acquire.Token) == s.token {
		s.pastToken, s.token = max(s.pastToken, s.token), 0
	}
}

func (t *table) judgesToken(mark *event.Event) bool {
	return mark.Acquire.HasToken && !mark.Acquire.Reentry && mark.Acquire.Mode == history.Exclusive && t.property.Covers(history.Fencing)
}

// findInstantHold finds the start of a hold that is lost among the same marks, or returns nil.
func findInstantHold(marks []event.Event) *event.Event {
	for i := range marks {
		loses := func(m event.Event) bool { return m.Kind == event.Lost && m.Acquire.ID == marks[i].Acquire.ID }
		if marks[i].Kind == event.Acquired && slices.ContainsFunc(marks[i:], loses) {
			return &marks[i]
		}
	}
	return nil
}

func (t *table) endInstantHold(s clientState) clientState {
	if mark := s.instantHold; t.judgesToken(mark) && !s.hasEnded(ordinalOf(mark.Session)) {
		s.pastToken = max(s.pastToken, rankOf(mark.Acquire.Token))
	}
	s.instantHold = nil
	return s
}

func (t *table) violate(s *clientState, property history.Property) {
	if s.violated == 0 && t.property.Covers(property) {
		s.violated = violation(1 + slices.Index(history.Properties(), property))
	}
}

// noProcess stands for the process of a client that has crashed or finished.
var noProcess = &node{}

func (s *clientState) crash() clientState {
	return clientState{
		node: noProcess, conn: crashed, session: s.session, ended: s.ended,
		inDoubt: s.inDoubt, pastToken: max(s.pastToken, s.token),
	}
}

// expire returns the client's state once the ensemble has ended one of its sessions.
func (t *table) expire(s clientState, session ordinal) clientState {
	if s.uses(session) && s.conn == connected {
		s.conn, s.faulted = closedByServer, true
	}
	if s.session == session {
		s.armed = nil
	}
	s.inDoubt = t.dropInDoubt(s.inDoubt, nil, session)
	s.ended |= 1 << session
	return s
}
