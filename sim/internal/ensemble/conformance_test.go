package ensemble_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// TestConformance replays what real ZooKeeper answered. The seeds vary the
// network's timing, on which no answer may depend.
func TestConformance(t *testing.T) {
	recorded := readRecording(t)
	steps := 0
	for _, c := range recorded.Cases {
		steps += len(c.Steps)
		t.Run(c.Name, func(t *testing.T) {
			for seed := range uint64(5) {
				r := newReplay(t, recorded, c.Sessions, seed)
				for i, step := range c.Steps {
					got, want := r.play(step).canonical(t, c.UnorderedDeletes), step.Want.canonical(t, c.UnorderedDeletes)
					if got != want {
						t.Fatalf("%s\nseed %d, step %d: %s %s %s\n got %s\nwant %s",
							c.Note, seed, i+1, step.S, step.Op, step.Path, got, want)
					}
				}
			}
		})
	}
	if len(recorded.Cases) != 39 || steps != 266 {
		t.Errorf("the recording has %d cases and %d steps, want 39 and 266", len(recorded.Cases), steps)
	}
}

// replay plays the steps of one case.
type replay struct {
	*cluster
	t        *testing.T
	sessions map[string]*session
	// origin is the zxid that the case counts from.
	origin znode.Zxid
	ended  map[znode.SessionID]bool
}

type session struct {
	node      *ensemble.Node
	id        znode.SessionID
	timeout   time.Duration
	conn, old *ensemble.RawConn
	// seen is the newest zxid in a reply, and seenBefore what it was at the last reconnect.
	seen, seenBefore znode.Zxid
}

func newReplay(t *testing.T, recorded recording, open map[string]handshake, seed uint64) *replay {
	config := zooCfg(recorded.Servers, time.Duration(recorded.TickTimeMs)*time.Millisecond)
	r := &replay{
		cluster: newCluster(t, config, seed, 2*hop), t: t, origin: znode.FirstZxid(1),
		sessions: map[string]*session{}, ended: map[znode.SessionID]bool{},
	}
	r.onCommit = func(txn *ensemble.Txn) { r.ended[txn.Call.Session] = txn.Call.Op == znode.CloseSession }
	r.Boot()
	if leader := r.Leader(); leader == nil || leader.ID() != recorded.Leader {
		t.Fatalf("seed %d: %v does not lead", seed, recorded.Leader)
	}
	for _, name := range slices.Sorted(maps.Keys(open)) {
		if got := r.connect(name, open[name]); got.Err != znode.OK {
			t.Fatalf("seed %d: %s cannot connect: %v", seed, name, got.Err)
		}
		r.origin++
	}
	return r
}

func (r *replay) play(step step) (got outcome) {
	switch s := r.sessions[step.S]; step.Op {
	case "connect":
		got = r.connect(step.S, step.handshake)
	case "reconnect":
		s.old, s.seenBefore = s.conn, s.seen
		got.Err = r.dial(s, step.Server, ensemble.Hello{
			Resume: true, Session: s.id, Timeout: s.timeout, Seen: s.seen + step.ZxidAhead,
		})
	case "disconnect":
		s.conn.Close()
	case "awaitExpiry":
		if !r.waitFor(2*s.timeout, func() bool { return r.ended[s.id] }) {
			r.t.Fatalf("%s does not expire", step.S)
		}
	case "close":
		got = r.call(s, step.Via, znode.Request{Op: znode.CloseSession})
	case "setWatches":
		got = r.call(s, step.Via, znode.Request{Op: znode.SetWatches, Watches: &znode.WatchList{
			Since: s.seenBefore, Data: step.DataWatches, Exist: step.ExistWatches, Child: step.ChildWatches,
		}})
	default:
		got = r.call(s, step.Via, step.request(r.t))
	}
	r.wait(settle)
	got.Events = map[string][]event{}
	for name, s := range r.sessions {
		for _, conn := range []*ensemble.RawConn{s.old, s.conn} {
			if conn != nil && len(conn.Events) > 0 {
				got.Events[name] = append(got.Events[name], takeEvents(conn, len(conn.Events))...)
			}
		}
	}
	return got
}

func (r *replay) connect(name string, h handshake) outcome {
	s := &session{node: r.newNode(name)}
	r.sessions[name] = s
	err := r.dial(s, h.Server, ensemble.Hello{Timeout: time.Duration(h.TimeoutMs) * time.Millisecond})
	s.id, s.timeout = s.conn.Session, s.conn.Timeout
	return outcome{Err: err, TimeoutMs: s.timeout.Milliseconds()}
}

func (r *replay) dial(s *session, server ensemble.ID, hello ensemble.Hello) znode.Code {
	s.conn = r.DialRaw(s.node, server, hello)
	r.wait(settle)
	switch {
	case s.conn.Refused:
		return znode.SessionExpired
	case s.conn.Session != 0:
		return znode.OK
	default:
		return r.unanswered(s.conn)
	}
}

func (r *replay) unanswered(conn *ensemble.RawConn) znode.Code {
	if !conn.Broken {
		r.t.Fatal("the server neither answers nor closes the socket")
	}
	return znode.ConnectionLoss
}

func (r *replay) call(s *session, via string, request znode.Request) outcome {
	conn := map[string]*ensemble.RawConn{"": s.conn, "old": s.old}[via]
	call := conn.Send(request)
	r.wait(settle)
	if conn.Answered != call {
		return outcome{Err: r.unanswered(conn)}
	}
	got := r.body(&call.Request, &call.Reply)
	got.EventsBeforeReply = takeEvents(conn, conn.BeforeReply)
	// The recording has the zxid of every reply but these.
	if via == "" && request.Op != znode.SetWatches {
		s.seen = call.Reply.Zxid
		got.Zxid = new(int64(s.seen - r.origin))
	}
	return got
}

// body is the part of a reply that the protocol sends for that kind of request.
func (r *replay) body(request *znode.Request, reply *znode.Reply) outcome {
	got := outcome{Err: reply.Err, Path: reply.Path}
	for i := range reply.Results {
		got.Results = append(got.Results, r.body(&request.Ops[i], &reply.Results[i]))
	}
	if reply.Node == nil || request.Op == znode.Create {
		return got
	}
	got.Stat = r.stat(reply.Node)
	switch request.Op {
	case znode.GetData:
		got.Data = new(string(reply.Node.Data()))
	case znode.GetChildren:
		got.Children = reply.Node.AppendChildren([]string{})
		slices.Sort(got.Children)
	default:
	}
	return got
}

func (r *replay) stat(node *znode.Node) *stat {
	full, origin := node.Stat(), int64(r.origin)
	got := &stat{
		Czxid: full.Czxid - origin, Mzxid: full.Mzxid - origin, Pzxid: full.Pzxid - origin,
		Version: full.Version, Cversion: full.Cversion, DataLength: full.DataLength, NumChildren: full.NumChildren,
	}
	if owner := znode.SessionID(full.EphemeralOwner); owner != 0 {
		got.EphemeralOwner = owner.String()
		for name, s := range r.sessions {
			if s.id == owner {
				got.EphemeralOwner = name
			}
		}
	}
	return got
}

func takeEvents(conn *ensemble.RawConn, n int) (events []event) {
	for _, e := range conn.Events[:n] {
		events = append(events, event{e.Type.String(), e.Path})
	}
	conn.Events = conn.Events[n:]
	return events
}
