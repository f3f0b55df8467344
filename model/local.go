package model

import (
	"errors"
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
	node node
	link
}

// link is all of that but the process. There are far fewer links than local states.
type link struct {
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
	// session is the client's latest session, and ended has a bit for each session that is over, while that matters.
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
	// unseenNode is the ID of a waiting acquire whose create has committed but has had no reply, or 0.
	unseenNode uint8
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

// local is a clientState that its table has numbered.
type local struct {
	clientState
	id localID
}

type localID uint32

// slot is a local as it is stored, with what has been worked out from it.
type slot struct {
	node, link uint32
	// traits is 0 until they are needed. free and others are lists of hops; see table.hops.
	traits, free, others uint32
	// visit, cost and colour are scratch for the closure that is being worked out.
	visit        uint32
	cost, colour uint8
	// inertKnown and inert have a bit for each allowance.
	inertKnown, inert uint8
}

// table holds the local states, sets and caches of one client in one search. Under symmetry, clients of one recipe share a table.
type table struct {
	*automaton
	bounds
	profile *client.Profile
	// merging is set while states are merged. It then costs more to find out early that a client is inert than that saves.
	merging bool

	slots array[slot]
	// index finds a slot by its node and link. It is a hash table with open addressing, of each slot's number plus 1.
	index         []uint32
	links         catalog[link, link]
	traits        catalog[traits, traits]
	hopLists      hopLists
	queues        lists[*input]
	inDoubtLists  lists[writeInDoubt]
	questions     catalog[question, lastAnswer]
	answers       interned[answerKey, *answer]
	replies       interned[reply, *answer]
	sets          map[uint64][]*set
	closures      interned[closureKey, *closure]
	advances      map[[4]int32]*closure
	sessionEnds   interned[sessionEndKey, *set]
	starts        [][2]move
	holdSummaries interned[holdSummary, *holdSummary]
	waiters       interned[closureInput, []waiter]
	asleep        interned[*set, []sleeper]
	setCount      int
	// visits numbers the passes over the slots. The fields after it are memory that each pass uses again.
	visits   uint32
	waiting  [maxAllowance + 1][]localID
	members  []member
	sorted   []member
	written  []written
	moves    []move
	relinked []relinked
	relinks  uint32
	// faultCount counts the moves that are faults, by kind. pastStepBound is set once some local state has passed the step bound.
	faultCount    [faultKinds]int64
	pastStepBound bool
	// polls is set once a client can wait in a loop, and pollsPastLimit if its limit would not end that.
	polls, pollsPastLimit bool
}

func (t *table) slot(id localID) *slot { return t.slots.at(uint32(id)) }

func (t *table) load(id localID) local {
	s := t.slot(id)
	return local{clientState{t.node(s.node), t.links.values[s.link]}, id}
}

func (t *table) local(s clientState) localID { return t.find(s.node.id, t.linkNumber(s.link)) }

func (t *table) linkNumber(l link) uint32 { return t.links.number(l, func(uint32) link { return l }) }

// idBits is the width of a localID. An entry of the index has some bits of the hash above that, which saves most looks at a wrong slot.
const idBits = 28

var errTooLarge = &limitError{errors.New("a client has more states than can be numbered")}

func (t *table) find(node, link uint32) localID {
	if int(t.slots.len) >= len(t.index)/4*3 {
		t.growIndex()
	}
	for place, tag := t.home(node, link); ; place = (place + 1) & (len(t.index) - 1) {
		if t.index[place] == 0 {
			t.index[place] = tag | (t.slots.add(slot{node: node, link: link}) + 1)
		}
		if entry := t.index[place] ^ tag; entry>>idBits == 0 && t.slots.at(entry-1).node == node && t.slots.at(entry-1).link == link {
			return localID(entry - 1)
		}
	}
}

func (t *table) growIndex() {
	if len(t.index) == 1<<idBits {
		panic(errTooLarge)
	}
	t.index = make([]uint32, max(2*len(t.index), 256))
	for i := range t.slots.len {
		place, tag := t.home(t.slots.at(i).node, t.slots.at(i).link)
		for t.index[place] != 0 {
			place = (place + 1) & (len(t.index) - 1)
		}
		t.index[place] = tag | (i + 1)
	}
}

func (t *table) home(node, link uint32) (place int, tag uint32) {
	hash := (uint64(node)<<32 | uint64(link)) * hashFactor
	hash = (hash ^ hash>>32) * hashFactor >> 32
	return int(hash) & (len(t.index) - 1), uint32(hash) >> idBits << idBits
}

const hashFactor = 0x9e3779b97f4a7c15

// relinked is what one pass has made of a link. fault is the one that this costs.
type relinked struct {
	pass, link uint32
	fault      fault
	possible   bool
}

// relinker returns a function that changes the link of a local, and that calls change only once for each link. It lasts until the next.
func (t *table) relinker(change func(link) (to link, f fault, possible bool)) func(localID) (localID, fault, bool) {
	t.relinks++
	return func(id localID) (localID, fault, bool) {
		s := t.slot(id)
		r := itemOf(&t.relinked, s.link)
		if r.pass != t.relinks {
			to, f, possible := change(t.links.values[s.link])
			*r = relinked{t.relinks, t.linkNumber(to), f, possible}
		}
		if r.link != s.link {
			id = t.find(s.node, r.link)
		}
		return id, r.fault, r.possible
	}
}

func (s *link) hasEnded(session ordinal) bool { return s.ended&(1<<session) != 0 }

// isMidStep reports whether the client must first finish handling a broken connection or end an instant hold. It gets no other input.
func (s *link) isMidStep() bool {
	return s.failing > 0 || s.disconnectPending || s.instantHold != nil
}

// uses reports whether the client still relies on that session.
func (s *link) uses(session ordinal) bool {
	return s.session == session && !s.hasEnded(session) &&
		(s.conn == connected || s.conn == disconnected || s.conn == finished)
}

// queue is the inputs that are on their way to a client.
type queue = list[*input]

// after returns the client's state once its process has responded to an input.
func (t *table) after(s clientState, in *input, o *outcome, next node) clientState {
	s.node = next
	if s.conn == connected {
		s.retried = 0
	}
	if s.unseenNode != 0 && !next.waitsWithoutKnownNode(int(s.unseenNode)) {
		s.unseenNode = 0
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
	s.failing = min(s.failing, uint8(len(next.calls)))
	s.unwritten = s.unwritten && s.failing > 0
	s.instantHold = findInstantHold(o.marks)
	for i := range o.marks {
		t.follow(&s, &o.marks[i])
	}
	if failure := next.failure; failure != nil {
		t.follow(&s, new(failure.Event(t.id)))
	}
	// An earlier session that has ended has no nodes and no writes in doubt, so only a hold can still tell it from one that lives.
	if s.instantHold == nil && !next.isHolding() {
		s.ended &= 1 << s.session
	}
	if next.failure != nil && s.violated == 0 {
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

func (s *clientState) crash() clientState {
	return clientState{noProcess, link{conn: crashed, session: s.session, ended: s.ended, inDoubt: s.inDoubt, pastToken: max(s.pastToken, s.token)}}
}

// expire returns the client's state once the ensemble has ended one of its sessions.
func (t *table) expire(s link, session ordinal) link {
	if s.uses(session) && s.conn == connected {
		s.conn, s.faulted = closedByServer, true
	}
	if s.session == session {
		s.armed = nil
	}
	s.inDoubt = t.dropInDoubt(s.inDoubt, session)
	s.ended |= 1 << session
	return s
}
