package model

import (
	"fmt"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/protocol"
)

// question is what a client can ask of the ensemble: a call, with its session if it is a write, or else to resume its session with some watches.
type question struct {
	call           *call
	session        ordinal
	watches, armed *watchSet
}

// lastAnswer saves a look-up while one tree is asked many questions.
type lastAnswer struct {
	question
	tree   *tree
	answer *answer
}

type answerKey struct {
	question uint32
	tree     int32
}

// reply is the input that answers a call, or else the events and the watches of a resumed session.
type reply struct {
	input  *input
	events *queue
	armed  *watchSet
}

// answer is the ensemble's reply to a question, the group of the moves that follow from that, and its effect.
type answer struct {
	reply
	group group
	// effect is nil unless the call changes the tree.
	effect *effect
}

func (t *table) ask(q question) uint32 {
	if q.call != nil && !q.call.request.Op.IsWrite() {
		q.session = 0
	}
	return 1 + t.questions.number(q, func(uint32) lastAnswer { return lastAnswer{question: q} })
}

// questionOf is the number of the question that the ensemble could answer now, or 0.
func (t *table) questionOf(l *local) uint32 {
	if c := t.nextCall(l); c != nil {
		return t.ask(question{call: c, session: l.session})
	}
	if l.conn == disconnected && !l.isMidStep() && !l.hasEnded(l.session) && !t.halted(l) {
		return t.ask(question{watches: l.node.watches, armed: l.armed})
	}
	return 0
}

func (t *table) answer(question uint32, on *tree) *answer {
	last := &t.questions.values[question-1]
	if last.tree != on {
		last.tree, last.answer = on, t.answers.get(answerKey{question, int32(on.id)}, func(int) *answer { return t.findAnswer(last.question, on) })
	}
	return last.answer
}

func (t *table) findAnswer(q question, on *tree) *answer {
	t.limits.spend(closureWork)
	var r reply
	if q.call == nil {
		r.events, r.armed = t.restore(q.watches, q.armed, on)
	} else {
		full, effect := on.apply(&q.call.request, sessionID(t.id, q.session), t.assumed.Looks)
		if r.input = t.input(signal{kind: client.Replied, err: full.Failure(), seen: t.seen(q.call, &full)}, &full); effect != nil {
			return &answer{reply: r, effect: effect}
		}
	}
	return t.replies.get(r, func(id int) *answer { return &answer{reply: r, group: firstReplyGroup + group(id)} })
}

// seen encodes the parts of a reply that the recipe reads.
// When the recipe first reads a stat, the search starts again with those stats included.
func (t *table) seen(c *call, reply *znode.Reply) string {
	text := fmt.Sprint(c.request.Op, " ", reply.Path)
	for _, result := range reply.Results {
		text += fmt.Sprintf(" %v %q", result.Err, result.Path)
	}
	if reply.Node == nil {
		return text
	}
	switch {
	case c.rule != nil:
		// The same rule on another listing may tell the two apart, so the call is part of the key.
		text += fmt.Sprintf("%d %#v", c.id, applyRule(c, reply.Node))
	case c.request.Op.Has(protocol.ReadsChildren):
		text += fmt.Sprintf("%q", reply.Node.AppendChildren(nil))
	case c.request.Op.Has(protocol.ReadsData):
		text += fmt.Sprintf("%q", reply.Node.Data())
	}
	if t.assumed.Stats&(1<<c.request.Op) != 0 {
		text += fmt.Sprint(reply.Node.Stat())
	} else if t.assumed.Versions&(1<<c.request.Op) != 0 {
		text += fmt.Sprint(" ", reply.Node.Stat().Version)
	}
	return text
}

// applyRule runs a call's rule on a listing. If the rule panics it returns the whole listing, and the process panics later by itself.
func applyRule(c *call, dir *znode.Node) (result any) {
	defer func() {
		if recover() != nil {
			result = dir.AppendChildren(nil)
		}
	}()
	return c.rule(dir.AppendChildren(nil), c.own)
}

// nextCall is the call that the ensemble could answer now, or nil.
func (t *table) nextCall(l *local) *call {
	if l.conn != connected || int(l.served) == len(l.node.calls) || l.isMidStep() || t.halted(l) {
		return nil
	}
	return l.node.calls[l.served]
}

// resumeMoves reconnects the client to its session.
func (t *table) resumeMoves(moves []move, l *local, events *queue, armed *watchSet) []move {
	s := l.clientState
	s.conn, s.resumed, s.outage, s.outageFailures = connected, true, false, 0
	s.inbox, s.armed = events, armed
	return t.signal(moves, l, s, signal{kind: client.Connected, session: s.session}, move{action: resume})
}

// served returns the client's link once the ensemble has processed its next call, but before the reply is queued.
func (t *table) served(s link, c *call, reply *input) link {
	if watch, set := znode.WatchSetBy(&c.request, reply.err); set && !s.armed.has(watch) {
		s.armed = t.watchSet(append(t.copyOf(s.armed), watch))
	}
	if c.request.Op.IsWrite() {
		s.inDoubt = t.settleInDoubt(s.inDoubt, nil, writeInDoubt{session: s.session})
	} else if c.request.Op == znode.Sync {
		s.inDoubt = t.syncInDoubt(s.inDoubt, s.session)
	}
	return s
}

func (t *table) post(s link, reply *input) link {
	s.inbox, s.served = t.queues.append(s.inbox, reply), s.served+1
	return s
}

// replyMoves answers a call that changes nothing. If it is the client's only call, the reply is delivered in the same move.
func (t *table) replyMoves(moves []move, l *local, reply *input) []move {
	switch s := t.served(l.link, l.node.calls[l.served], reply); {
	case len(l.node.calls) > 1 || t.without.promptReplies:
		return append(moves, move{to: t.local(clientState{l.node, t.post(s, reply)}), action: serve})
	case s.inbox != nil:
		return moves
	default:
		return t.give(moves, l, clientState{l.node, s}, reply, move{action: serve})
	}
}
