package realzk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/record"
	"github.com/zksim/zksim/internal/zk/znode"
)

// maxGuesses bounds the search for an order. Most runs need one, and few need a hundred.
const maxGuesses = 200_000

// placed is an entry at its place in the cluster's order.
type placed struct {
	*entry
	zxid znode.Zxid
	// known is when a client's connection, or a survey, first showed that it had happened.
	known time.Duration
}

// explain finds the order in which the cluster did things. Zxids give most of it.
// What they leave open is whether and when a write whose reply was lost took
// effect, and when a container was swept. It tries each
// possibility, the latest first, until the abstract server gives every reply and event that was seen.
func (j *journal) explain(ctx context.Context) ([]placed, error) {
	j.creditCloses()
	x := explainer{conns: j.conns}
	for _, e := range j.entries {
		if e.answered == 0 && (e.call.Op.IsWrite() || e.call.Op == znode.SetWatches) {
			x.lost = append(x.lost, lostCall{entry: e})
		} else if e.answered != 0 && e.call.Reply.Err.Answered() {
			x.known = append(x.known, e)
		}
	}
	// A read has the zxid of the last write that it saw.
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(x.known, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.call.Reply.Zxid, b.call.Reply.Zxid), rank[a.call.Op.IsWrite()]-rank[b.call.Op.IsWrite()])
	})
	for i := range x.lost {
		x.lost[i].bound(x.known)
	}

	furthest, mismatch := -1, error(nil)
	for guesses := 0; guesses < maxGuesses && ctx.Err() == nil; guesses++ {
		reached, err := x.guess()
		if err == nil {
			return x.order, nil
		}
		if reached > furthest {
			furthest, mismatch = reached, err
		}
		if !x.choices.Advance() {
			return nil, fmt.Errorf("no order of its calls fits ZooKeeper's rules as zksim knows them: %w", mismatch)
		}
	}
	return nil, fmt.Errorf("the run lost %d replies, which are too many to work out the order of its calls", len(x.lost))
}

// lostCall is a call that got no reply. It may have taken effect just before any known entry from index first to index last.
type lostCall struct {
	*entry
	first, last int
	done        bool
}

func (l *lostCall) bound(known []*entry) {
	l.last = len(known)
	for i, e := range known {
		// A server that lags can answer a read from before what others have seen, but it cannot commit there.
		if e.answered < l.sent && (l.call.Op.IsWrite() || e.conn == l.conn) {
			l.first = i + 1
		}
		if e.call.Session == l.call.Session && l.call.Op.IsWrite() && e.call.Op.IsWrite() && (e.conn == nil || e.sent > l.sent) {
			l.last = min(l.last, i)
		}
	}
}

// explainer plays one guess at a time on an abstract server.
type explainer struct {
	conns []*connection
	// known are the answered calls, in order of zxid, and lost are those that got no reply.
	known   []*entry
	lost    []lostCall
	choices choice.Enumeration

	server  znode.Server
	races   znode.Races
	mirrors map[*connection]*mirror
	order   []placed
}

// mirror is the abstract server's copy of a real connection, and how many of its events have been compared.
type mirror struct {
	*znode.Conn
	matched int
}

// guess plays the order that the choices give, and returns how many known entries it got through.
func (x *explainer) guess() (reached int, err error) {
	x.server, x.order, x.mirrors = znode.Server{Tree: znode.Empty()}, x.order[:0], map[*connection]*mirror{nil: {}}
	x.races = znode.Races{}
	for _, conn := range x.conns {
		x.mirrors[conn] = &mirror{Conn: x.server.Connect(conn.handshake.call.Session)}
	}
	for i := range x.lost {
		x.lost[i].done = false
	}
	for i, e := range x.known {
		if err := x.fillGap(i); err != nil {
			return i, err
		}
		if err := x.apply(e, e.call.Reply.Zxid); err != nil {
			return i, err
		}
	}
	return len(x.known), x.checkHeard(x.known[len(x.known)-1].answered)
}

// fillGap chooses what else happened just before known entry number i.
func (x *explainer) fillGap(i int) error {
	next := x.known[i].call
	for {
		// There is room for a lost write only where the zxids leave a gap.
		room := x.server.Zxid < next.Reply.Zxid-1 || x.server.Zxid < next.Reply.Zxid && !next.Op.IsWrite()
		var options []*lostCall
		for k := range x.lost {
			if l := &x.lost[k]; !l.done && l.first <= i && i <= l.last && x.fits(l.entry, i, room) {
				options = append(options, l)
			}
		}
		if room {
			for _, path := range x.races.Sweepable(x.server.Tree) {
				sweep := &znode.Call{Request: znode.Request{Op: znode.SweepContainer, Path: path, Version: znode.AnyVersion}}
				options = append(options, &lostCall{entry: &entry{call: sweep}})
			}
		}
		chosen := x.choices.Next(len(options) + 1)
		if chosen == 0 {
			return nil
		}
		if err := x.applyLost(options[chosen-1]); err != nil {
			return err
		}
	}
}

// fits reports whether a lost call is worth trying before known entry number i: it would
// have an effect there, and no later listing is already known to contradict it.
func (x *explainer) fits(e *entry, i int, room bool) bool {
	if e.call.Op == znode.SetWatches {
		return x.mirrors[e.conn].matched < len(e.conn.events)
	}
	_, reply, _ := x.server.Tree.Write(&e.call.Request, znode.Stamp{Session: e.call.Session, Logins: e.call.Logins}, nil)
	made := append(reply.Results, reply)
	return room && reply.Failure() == znode.OK && !slices.ContainsFunc(made, func(r znode.Reply) bool { return x.numberIsTaken(r.Path, i) })
}

// numberIsTaken reports whether some later listing has another name with a new node's sequence
// number. Without that look ahead, every order of the lost creates would be tried.
func (x *explainer) numberIsTaken(path string, from int) bool {
	dir, name := znode.Split(path)
	digits := znode.SequenceDigits(name)
	if digits == "" {
		return false
	}
	for _, e := range x.known[from:] {
		switch call := e.call; {
		case call.Path != dir || call.Reply.Err != znode.OK:
		case call.Op != znode.GetChildren && call.Op.IsWrite():
			return false // the numbers may begin again
		case call.Op == znode.GetChildren:
			names := call.Reply.Node.AppendChildren(nil)
			if slices.ContainsFunc(names, func(other string) bool { return strings.HasSuffix(other, digits) }) {
				return !slices.Contains(names, name)
			}
		}
	}
	return false
}

func (x *explainer) applyLost(l *lostCall) error {
	l.done = true
	if !l.call.Op.IsWrite() {
		return x.apply(l.entry, x.server.Zxid)
	}
	for k := range x.lost { // a session's writes commit in the order in which they were sent
		if earlier := &x.lost[k]; earlier.call.Session == l.call.Session && earlier.call.Op.IsWrite() && earlier.sent < l.sent {
			earlier.done = true
		}
	}
	return x.apply(l.entry, x.server.Zxid+1)
}

// apply plays an entry, and compares what comes of it with what was seen.
func (x *explainer) apply(e *entry, zxid znode.Zxid) (err error) {
	x.order = append(x.order, placed{e, zxid, e.answered})
	x.server.Zxid = zxid
	if e.call.Op.IsWrite() {
		x.server.Zxid, err = zxid-1, x.checkHeard(e.sent)
	}
	expected := x.do(e)
	for _, conn := range x.conns {
		err = cmp.Or(err, x.matchEvents(conn, e.call.Op == znode.CloseSession))
	}
	if err != nil || e.answered == 0 {
		return err
	}
	if matched := x.mirrors[e.conn].matched; matched != e.eventsBefore {
		return fmt.Errorf("%d events came before the reply to %v, not %d", e.eventsBefore, &e.call.Request, matched)
	}
	return compare(e.call, expected)
}

// do gives an entry's call to the abstract server, unless a race in the leader accounts for its NotEmpty.
func (x *explainer) do(e *entry) *znode.Call {
	call := &znode.Call{Request: e.call.Request, Session: e.call.Session, Logins: e.call.Logins}
	if e.answered != 0 && e.call.Reply.Failure() == znode.NotEmpty {
		if refusal, possible := x.races.Refusal(x.server.Tree, &call.Request, call.Session); possible {
			x.server.Zxid++
			call.Reply = refusal
			return call
		}
	}
	changes := x.server.Do(call, x.mirrors[e.conn].Conn)
	x.races.Follow(call.Op, changes, x.server.Tree)
	return call
}

// matchEvents compares the events that the last entry gave a connection with those that
// it really got. Any that come after the last real one were lost with the connection.
func (x *explainer) matchEvents(conn *connection, anyOrder bool) error {
	m, cause := x.mirrors[conn], &x.order[len(x.order)-1]
	events := m.Events[m.matched:]
	came := conn.events[min(m.matched, len(conn.events)):min(len(m.Events), len(conn.events))]
	m.matched = len(m.Events)
	for i, n := range came {
		if n.Event != events[i] && (!anyOrder || !slices.Contains(events, n.Event)) {
			return fmt.Errorf("the event %v came, not %v", n.Event, events[i])
		}
		if cause.known == 0 || n.at < cause.known {
			cause.known = n.at
		}
	}
	return nil
}

// checkHeard checks that each event that came before some time has had its cause.
func (x *explainer) checkHeard(before time.Duration) error {
	for _, conn := range x.conns {
		if given := x.mirrors[conn].matched; given < len(conn.events) && conn.events[given].at < before {
			return fmt.Errorf("nothing explains the event %v", conn.events[given].Event)
		}
	}
	return nil
}

func compare(seen, expected *znode.Call) error {
	if got, want := record.OutcomeOf(seen), record.OutcomeOf(expected); !got.Equal(want) {
		return fmt.Errorf("%v was answered with %v, not %v", &seen.Request, got, want)
	}
	if seen.Reply.Node == nil || expected.Reply.Node == nil || seen.Path == "/" {
		return nil // the root is an ordinary node on the cluster
	}
	got, want := seen.Reply.Node.Stat(), expected.Reply.Node.Stat()
	if got.Version != want.Version || got.Cversion != want.Cversion || got.EphemeralOwner != want.EphemeralOwner {
		return fmt.Errorf("%v was answered with a stat whose version, cversion or owner is not the expected one", &seen.Request)
	}
	return nil
}
