package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
)

// conn is where a client's connection stands.
type connState uint8

const (
	// opening wants a new session.
	opening connState = iota
	connected
	// closedByServer has been closed by the server, and the client has yet to notice.
	closedByServer
	disconnected
	// closed is a Java handle that has died, and has not been replaced.
	closed
	crashed
	// finished has nothing left to do that anyone could see.
	finished
)

// clientState is all there is to one client: its process, its library, and what
// is on its way between them and the ensemble.
type clientState struct {
	node  *node
	inbox *queue
	// armed are its watches that no change has yet fired.
	armed   *watchSet
	inDoubt *inDoubtList
	// instantHold is the start of a hold that was lost within the same step. The client stands
	// still until its next move ends that hold, so that the checks can see it.
	instantHold *workload.Mark
	// token is that of a hold that was valid when it began, and pastToken the
	// highest of those that are over.
	token, pastToken tokenRank

	conn connState
	// resumed is set while its connection is not its session's first.
	resumed bool
	// session is its latest, and ended has the bit of each that is over.
	session ordinal
	ended   uint8
	// served counts the oldest calls whose replies are in inbox, and failing those
	// that a broken connection is about to fail.
	served, failing uint8
	// disconnectPending is set if the process is to hear of that break only once those calls have failed.
	disconnectPending bool
	// outage is set until it next connects. strikes counts the calls that this has failed.
	outage         bool
	outageFailures uint8
	// retried counts the times that the workload has tried again, after an error, since it last had a connection.
	retried uint8
	// faulted is set once a fault could explain an error.
	faulted  bool
	violated violation
}

// violation is a property that a client's last step broke, as a place from 1 among them all.
type violation uint8

func (b violation) property() history.Property {
	if b == 0 {
		return ""
	}
	return history.Properties()[b-1]
}

// tokenRank orders fencing tokens above zero, which stands for none.
type tokenRank uint64

func rankOf(token int64) tokenRank { return max(tokenRank(token)^1<<63, 1) }

// local is a situation, shared among all the states that have it.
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

// table is one client's share of a search; that of several if they are alike.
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
	setCount      int
	visits        uint32
	// faultCount counts the moves that are faults. overlong is set if some client has passed the step bound.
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

// isMidStep reports whether the process has more to hear of a broken connection, or
// a fleeting hold to end. Nothing else reaches it meanwhile.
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

// after is the situation once the process has responded to an input.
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
	s.instantHold = findInstantHold(o.marks)
	for i := range o.marks {
		t.follow(&s, &o.marks[i])
	}
	if o.damaged {
		t.violate(&s, history.Resource)
	}
	switch failure := o.next.failure; {
	case failure == nil:
	case failure.Spin:
		t.violate(&s, history.Progress)
	default:
		t.violate(&s, history.Panic)
	}
	if o.next.failure != nil && s.violated == 0 {
		return s.crash()
	}
	return s
}

func (t *table) follow(s *clientState, mark *workload.Mark) {
	switch {
	case mark.Kind == workload.Silent:
		t.violate(s, history.LossNotice)
	case mark.Unexplained() && !s.faulted:
		t.violate(s, history.Panic)
	}
	if !t.judgesToken(mark) || s.instantHold != nil && mark.Task == s.instantHold.Task {
		return
	}
	if mark.Kind == workload.Acquired && !s.hasEnded(ordinalOf(mark.Session)) {
		s.pastToken, s.token = max(s.pastToken, s.token), rankOf(mark.Token)
	} else if rankOf(mark.Token) == s.token {
		s.pastToken, s.token = max(s.pastToken, s.token), 0
	}
}

func (t *table) judgesToken(mark *workload.Mark) bool {
	return mark.HasToken && !mark.Reentry && mark.Mode == history.Exclusive && t.property.Covers(history.Fencing)
}

// findInstantHold finds the start of a hold that is lost among the same marks, or returns nil.
func findInstantHold(marks []workload.Mark) *workload.Mark {
	for i := range marks {
		loses := func(m workload.Mark) bool { return m.Kind == workload.Lost && m.Task == marks[i].Task }
		if marks[i].Kind == workload.Acquired && slices.ContainsFunc(marks[i:], loses) {
			return &marks[i]
		}
	}
	return nil
}

func (t *table) endInstantHold(s clientState) clientState {
	if mark := s.instantHold; t.judgesToken(mark) && !s.hasEnded(ordinalOf(mark.Session)) {
		s.pastToken = max(s.pastToken, rankOf(mark.Token))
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

// expire is the situation once the ensemble has ended one of the client's sessions.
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
