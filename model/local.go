package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
)

// link is where a client's connection stands.
type link uint8

const (
	// opening wants a new session.
	opening link = iota
	connected
	// severed has been closed by the server, and the client has yet to notice.
	severed
	disconnected
	// closed is a Java handle that has died, and has not been replaced.
	closed
	crashed
	// finished has nothing left to do that anyone could see.
	finished
)

// situation is all there is to one client: its process, its library, and what
// is on its way between them and the ensemble.
type situation struct {
	node  *node
	inbox *queue
	// armed are its watches that no change has yet fired.
	armed *watchSet
	limbo *limbo
	// fleeting is the start of a hold that was lost within the same step. The client stands
	// still until its next move ends that hold, so that the checks can see it.
	fleeting *workload.Mark
	// token is that of a hold that was valid when it began, and pastToken the
	// highest of those that are over.
	token, pastToken rank

	link link
	// resumed is set while its connection is not its session's first.
	resumed bool
	// session is its latest, and ended has the bit of each that is over.
	session ordinal
	ended   uint8
	// served counts the oldest calls whose replies are in inbox, and failing those
	// that a broken connection is about to fail.
	served, failing uint8
	// untold is set if the process is to hear of that break only once those calls have failed.
	untold bool
	// outage is set until it next connects. strikes counts the calls that this has failed.
	outage  bool
	strikes uint8
	// retried counts the times that the workload has tried again, after an error, since it last had a connection.
	retried uint8
	// disturbed is set once a fault could explain an error.
	disturbed bool
	broken    breach
}

// breach is a property that a client's last step broke, as a place from 1 among them all.
type breach uint8

func (b breach) property() history.Property {
	if b == 0 {
		return ""
	}
	return history.Properties()[b-1]
}

// rank orders fencing tokens above zero, which stands for none.
type rank uint64

func rankOf(token int64) rank { return max(rank(token)^1<<63, 1) }

// local is a situation, shared among all the states that have it.
type local struct {
	situation
	id int
	// free, faulty and expiry are its moves that do not depend on the tree, once worked out.
	free, faulty, expiry          []move
	hasFree, hasFaulty, hasExpiry bool
	answered                      []answeredMoves
	spent                         [maxAllowance + 1]tristate
	shown                         *posture
	// visit and cost are scratch for the closure that is being worked out.
	visit  uint32
	cost   uint8
	colour uint8
}

// table is one client's share of a search; that of several if they are alike.
type table struct {
	*automaton
	rules
	profile *client.Profile

	locals    interned[situation, *local]
	byID      []*local
	queues    lists[*input]
	limbos    lists[lateWrite]
	watchSets interned[string, *watchSet]
	answers   interned[question, *answer]
	sets      map[uint64][]*set
	views     interned[viewKey, *view]
	advances  map[advanceKey]*view
	endings   interned[endingKey, *set]
	starts    [][2]move
	postures  interned[posture, *posture]
	waiters   interned[source, []waiter]
	setCount  int
	visits    uint32
	// struck counts the moves that are faults. overlong is set if some client has passed the step bound.
	struck   [faultKinds]int64
	overlong bool
}

func (t *table) local(s situation) *local {
	return t.locals.get(s, func(id int) *local {
		t.byID = append(t.byID, &local{situation: s, id: id})
		return t.byID[id]
	})
}

func (s *situation) hasEnded(session ordinal) bool { return s.ended&(1<<session) != 0 }

// isOccupied reports whether the process has more to hear of a broken connection, or
// a fleeting hold to end. Nothing else reaches it meanwhile.
func (s *situation) isOccupied() bool { return s.failing > 0 || s.untold || s.fleeting != nil }

// uses reports whether the client still relies on that session.
func (s *situation) uses(session ordinal) bool {
	return s.session == session && !s.hasEnded(session) &&
		(s.link == connected || s.link == disconnected || s.link == finished)
}

// queue is the inputs that are on their way to a client.
type queue = list[*input]

// after is the situation once the process has responded to an input.
func (t *table) after(s situation, in *input, o *outcome) situation {
	s.node = o.next
	if s.link == connected {
		s.retried = 0
	}
	if in.kind == client.Expired {
		s.link = closed
	}
	if o.opens {
		s.link = opening
	}
	if s.link == opening || s.link == closed {
		s.armed = nil
	}
	s.failing = min(s.failing, uint8(len(o.next.calls)))
	s.fleeting = fleetingHold(o.marks)
	for i := range o.marks {
		t.follow(&s, &o.marks[i])
	}
	if o.damaged {
		t.breaks(&s, history.Resource)
	}
	switch failure := o.next.failure; {
	case failure == nil:
	case failure.Spin:
		t.breaks(&s, history.Progress)
	default:
		t.breaks(&s, history.Panic)
	}
	if o.next.failure != nil && s.broken == 0 {
		return s.crash()
	}
	return s
}

func (t *table) follow(s *situation, mark *workload.Mark) {
	switch {
	case mark.Kind == workload.Silent:
		t.breaks(s, history.LossNotice)
	case mark.Unexplained() && !s.disturbed:
		t.breaks(s, history.Panic)
	}
	if !t.judgesToken(mark) || s.fleeting != nil && mark.Task == s.fleeting.Task {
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

// fleetingHold finds the start of a hold that is lost among the same marks, or returns nil.
func fleetingHold(marks []workload.Mark) *workload.Mark {
	for i := range marks {
		loses := func(m workload.Mark) bool { return m.Kind == workload.Lost && m.Task == marks[i].Task }
		if marks[i].Kind == workload.Acquired && slices.ContainsFunc(marks[i:], loses) {
			return &marks[i]
		}
	}
	return nil
}

func (t *table) endFleeting(s situation) situation {
	if mark := s.fleeting; t.judgesToken(mark) && !s.hasEnded(ordinalOf(mark.Session)) {
		s.pastToken = max(s.pastToken, rankOf(mark.Token))
	}
	s.fleeting = nil
	return s
}

func (t *table) breaks(s *situation, property history.Property) {
	if s.broken == 0 && t.property.Covers(property) {
		s.broken = breach(1 + slices.Index(history.Properties(), property))
	}
}

// gone stands for the process of a client that has crashed or finished.
var gone = &node{}

func (s *situation) crash() situation {
	return situation{
		node: gone, link: crashed, session: s.session, ended: s.ended,
		limbo: s.limbo, pastToken: max(s.pastToken, s.token),
	}
}

// expire is the situation once the ensemble has ended one of the client's sessions.
func (t *table) expire(s situation, session ordinal) situation {
	if s.uses(session) && s.link == connected {
		s.link, s.disturbed = severed, true
	}
	if s.session == session {
		s.armed = nil
	}
	s.limbo = t.dropLimbo(s.limbo, nil, session)
	s.ended |= 1 << session
	return s
}
