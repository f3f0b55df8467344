package realzk

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// scribe plays a cluster, and keeps the journal that its gateways would.
type scribe struct {
	journal
	tree    znode.Tree
	zxid    znode.Zxid
	now     time.Duration
	watches map[*connection]*znode.Watches
}

func newScribe() *scribe {
	return &scribe{tree: znode.Empty(), watches: map[*connection]*znode.Watches{}}
}

func (s *scribe) tick() time.Duration {
	s.now++
	return s.now
}

func (s *scribe) open(id znode.SessionID) *connection {
	handshake := &entry{call: &znode.Call{Request: znode.Request{Op: znode.CreateSession}, Session: id}, sent: s.tick()}
	conn := s.connect(handshake, 1)
	s.watches[conn] = &znode.Watches{}
	s.answer(s.serve(handshake))
	return conn
}

func (s *scribe) send(conn *connection, request znode.Request) *entry {
	call := &znode.Call{Request: request}
	if conn != nil {
		call.Session = conn.handshake.call.Session
	}
	return s.add(call, conn, s.tick())
}

func (s *scribe) serve(e *entry) *entry {
	if !e.call.Op.IsWrite() {
		watches := s.watches[e.conn]
		if watches == nil {
			watches = &znode.Watches{}
		}
		watches.Serve(s.tree, e.call, nil)
		e.call.Reply.Zxid = s.zxid
		return e
	}
	var changes []znode.Event
	s.zxid++
	s.tree, e.call.Reply, changes = s.tree.Write(&e.call.Request, znode.Stamp{Session: e.call.Session, Zxid: s.zxid}, nil)
	for _, conn := range s.conns {
		for _, change := range changes {
			for _, event := range s.watches[conn].Trigger(change, nil) {
				conn.events = append(conn.events, notice{event, s.tick()})
			}
		}
	}
	return e
}

func (s *scribe) answer(e *entry) {
	if e.answered = s.tick(); e.conn != nil {
		e.eventsBefore = len(e.conn.events)
	}
}

func (s *scribe) do(conn *connection, request znode.Request) {
	s.answer(s.serve(s.send(conn, request)))
}

// refuse answers a write with NotEmpty, whatever the tree has.
func (s *scribe) refuse(conn *connection, request znode.Request) {
	e := s.send(conn, request)
	s.zxid++
	e.call.Reply = znode.Reply{Err: znode.NotEmpty, Zxid: s.zxid}
	s.answer(e)
}

func (s *scribe) expire(conn *connection) {
	end := s.add(&znode.Call{Request: znode.Request{Op: znode.CloseSession}, Session: conn.handshake.call.Session}, nil, 0)
	s.answer(s.serve(end))
}

var (
	makeDir = znode.Request{Op: znode.Create, Path: "/d", Flags: zk.FlagContainer}
	enqueue = znode.Request{Op: znode.Create, Path: "/d/n", Flags: zk.FlagEphemeralSequential}
	list    = znode.Request{Op: znode.GetChildren, Path: "/d"}
	watch   = znode.Request{Op: znode.GetData, Path: "/d/n0000000000", Watch: true}
	dequeue = znode.Request{Op: znode.Delete, Path: "/d/n0000000000", Version: znode.AnyVersion}

	removeDir = znode.Request{Op: znode.Delete, Path: "/d", Version: znode.AnyVersion}
	sweepDir  = znode.Request{Op: znode.SweepContainer, Path: "/d", Version: znode.AnyVersion}
)

func TestExplainFindsWhatTheZxidsLeaveOpen(t *testing.T) {
	for name, test := range map[string]struct {
		play func(s *scribe, a, b *connection)
		// want is the order after the directory is made, or else the complaint.
		want string
	}{
		"a lost create that shows in a listing": {func(s *scribe, a, b *connection) {
			s.serve(s.send(a, enqueue))
			s.do(b, list)
		}, "create getChildren"},
		"one that never arrives": {func(s *scribe, a, b *connection) {
			s.send(a, enqueue)
			s.zxid++ // someone else's
			s.do(b, list)
		}, "getChildren"},
		"one that shows only in a number, after its session has ended": {func(s *scribe, a, b *connection) {
			s.serve(s.send(a, enqueue))
			s.expire(a)
			s.do(b, enqueue)
		}, "create closeSession create"},
		"a lost delete, which its event puts before a later write": {func(s *scribe, a, b *connection) {
			s.do(a, enqueue)
			s.do(b, watch)
			s.serve(s.send(a, dequeue))
			s.do(s.open(3), enqueue)
			s.zxid++
			s.do(b, list)
		}, "create getData delete createSession create getChildren"},
		"many, which commit in another order than they were sent": {func(s *scribe, _, b *connection) {
			var lost []*entry
			for id := range znode.SessionID(12) {
				own := enqueue
				own.Path += id.String()
				lost = append(lost, s.send(s.open(10+id), own))
			}
			for _, e := range slices.Backward(lost) {
				s.serve(e)
			}
			s.do(b, list)
		}, strings.Repeat("createSession ", 12) + strings.Repeat("create ", 12) + "getChildren"},
		"a sweep": {func(s *scribe, a, b *connection) {
			s.do(a, enqueue)
			s.do(a, dequeue)
			s.serve(&entry{call: &znode.Call{Request: sweepDir}})
			s.do(b, list)
		}, "create delete sweepContainer getChildren"},
		"a sweep of a node that was made anew": {func(s *scribe, a, b *connection) {
			s.do(a, enqueue)
			s.do(a, dequeue)
			s.do(a, removeDir)
			s.do(a, znode.Request{Op: znode.Create, Path: "/d"})
			s.serve(&entry{call: &znode.Call{Request: sweepDir}})
			s.do(b, list)
		}, "create delete delete create sweepContainer getChildren"},
		"a delete that is refused behind a close": {func(s *scribe, a, b *connection) {
			s.do(a, enqueue)
			s.expire(a)
			s.refuse(b, removeDir)
			s.do(b, list)
		}, "create closeSession delete getChildren"},
		"a stale read": {func(s *scribe, a, b *connection) {
			stale := s.serve(s.send(b, list))
			s.do(a, enqueue)
			s.answer(stale)
		}, "getChildren create"},

		"an acknowledged write that vanishes": {func(s *scribe, a, b *connection) {
			before := s.tree
			s.do(a, enqueue)
			s.tree = before
			s.do(b, list)
		}, "getChildren /d was answered with OK, not OK [n0000000000]"},
		"an event that does not come before its data": {func(s *scribe, a, b *connection) {
			s.do(a, enqueue)
			s.do(b, watch)
			s.do(a, dequeue)
			b.events = nil
			s.do(b, list)
		}, "0 events came before the reply to getChildren /d, not 1"},
		"a delete that is refused for no reason": {func(s *scribe, a, b *connection) {
			s.do(a, enqueue)
			s.do(a, dequeue)
			s.refuse(b, removeDir)
		}, "delete /d was answered with NotEmpty, not OK"},
		"a sweep of a container that never had a child": {func(s *scribe, _, b *connection) {
			s.serve(&entry{call: &znode.Call{Request: sweepDir}})
			s.do(b, list)
		}, "getChildren /d was answered with NoNode, not OK"},
		"an event with no cause": {func(s *scribe, a, b *connection) {
			b.events = append(b.events, notice{znode.Event{Type: znode.NodeDeleted, Path: "/d"}, s.tick()})
			s.do(a, list)
		}, "nothing explains the event NodeDeleted /d"},
		"a write that outlives its session": {func(s *scribe, a, b *connection) {
			late := s.send(a, enqueue)
			s.expire(a)
			s.serve(late)
			s.do(b, list)
		}, "getChildren /d was answered with OK [n0000000000], not OK"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScribe()
			a, b := s.open(1), s.open(2)
			s.do(a, makeDir)
			test.play(s, a, b)
			order, err := s.explain(t.Context())
			var words []string
			if err != nil {
				_, complaint, _ := strings.Cut(err.Error(), ": ")
				words = []string{complaint}
			}
			for _, p := range slices.Delete(order, 0, min(3, len(order))) {
				words = append(words, p.call.Op.String())
			}
			if got := strings.Join(words, " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestASessionThatEndsAfterTheRunTakesNoOrphanWithIt(t *testing.T) {
	s := newScribe()
	a := s.open(1)
	s.do(a, makeDir)
	s.do(a, enqueue)
	end, endZxid := s.tick(), s.zxid
	s.expire(a)
	order, err := s.explain(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if steps := merge(nil, order, end, endZxid); steps[len(steps)-1].Call.Op != znode.Create {
		t.Errorf("the last step is %v", steps[len(steps)-1].Call)
	}
}
