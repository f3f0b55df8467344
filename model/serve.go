package model

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/protocol"
)

// answerKey identifies a call that one session makes on one version of the tree.
type answerKey struct {
	call    *call
	session ordinal
	tree    *tree
}

// answer is the ensemble's reply to a call, and the call's effect.
type answer struct {
	input *input
	// effect is nil unless the call changes the tree.
	effect *effect
}

func (t *table) answerTo(c *call, session ordinal, on *tree) *answer {
	if !c.request.Op.IsWrite() {
		session = 0
	}
	return t.answers.get(answerKey{c, session, on}, func(int) *answer {
		reply, effect := on.apply(&c.request, sessionID(t.id, session), t.assumed.Looks)
		return &answer{t.input(signal{kind: client.Replied, err: reply.Failure(), seen: t.seen(c, &reply)}, &reply), effect}
	})
}

// seen encodes the parts of a reply that the recipe reads. This is the partial-replies reduction, which is sound because code
// cannot depend on what it never reads. When the recipe first reads a stat, the search starts again with those stats included.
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

// answeredMoves are the moves that follow from one answer of the ensemble.
type answeredMoves struct {
	reply  *input
	events *queue
	moves  []move
}

// nextCall is the call that the ensemble could answer now, or nil.
func (t *table) nextCall(l *local) *call {
	if l.conn != connected || int(l.served) == len(l.node.calls) || l.isMidStep() || t.halted(l) {
		return nil
	}
	return l.node.calls[l.served]
}

// treeMoves lists the moves of l that read the tree without changing it: a reply, or a reconnection with its setWatches.
func (t *table) treeMoves(l *local, on *tree) []move {
	var key answeredMoves
	var armed znode.Watches
	if c := t.nextCall(l); c != nil {
		a := t.answerTo(c, l.session, on)
		if a.effect != nil {
			return nil
		}
		key.reply = a.input
	} else if l.conn == disconnected && !l.isMidStep() && !l.hasEnded(l.session) && !t.halted(l) {
		key.events, armed = t.restore(l, on)
	} else {
		return nil
	}
	if i := slices.IndexFunc(l.answered, func(a answeredMoves) bool { return a.reply == key.reply && a.events == key.events }); i >= 0 {
		return l.answered[i].moves
	}
	if key.reply != nil {
		key.moves = t.replyMoves(l, key.reply)
	} else {
		s := l.clientState
		s.conn, s.resumed, s.outage, s.outageFailures = connected, true, false, 0
		s.inbox, s.armed = key.events, t.watchSet(armed)
		key.moves = t.signal(nil, l, s, signal{kind: client.Connected, session: s.session}, move{action: resume})
	}
	l.answered = append(l.answered, key)
	return key.moves
}

// served returns the client's state once the ensemble has processed its next call, but before the reply is queued.
func (t *table) served(s clientState, reply *input) clientState {
	c := s.node.calls[s.served]
	if watch, set := znode.WatchSetBy(&c.request, reply.err); set && !s.armed.has(watch) {
		s.armed = t.watchSet(append(s.armed.list(), watch))
	}
	if c.request.Op.IsWrite() {
		s.inDoubt = t.dropInDoubt(s.inDoubt, nil, s.session)
	} else if c.request.Op == znode.Sync {
		s.inDoubt = t.syncInDoubt(s.inDoubt, s.session)
	}
	return s
}

func (t *table) post(s clientState, reply *input) clientState {
	s.inbox, s.served = t.queues.append(s.inbox, reply), s.served+1
	return s
}

// replyMoves answers a call that changes nothing. If it is the client's only call, the reply is delivered in the same move. That
// is sound because any input that could come between the two could equally come before the call is served.
func (t *table) replyMoves(l *local, reply *input) []move {
	s := t.served(l.clientState, reply)
	switch {
	case len(s.node.calls) > 1 || t.unreduced:
		return []move{{to: t.local(t.post(s, reply)), action: serve}}
	case s.inbox != nil:
		return nil
	default:
		return t.give(nil, l, s, reply, move{action: serve})
	}
}
