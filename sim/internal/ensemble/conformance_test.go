package ensemble_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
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
				t.Logf("seed %d", seed)
				conform(t, c, newSimulatedVenue(t, recorded, seed))
			}
		})
	}
	if len(recorded.Cases) != 39 || steps != 266 {
		t.Errorf("the recording has %d cases and %d steps, want 39 and 266", len(recorded.Cases), steps)
	}
}

// venue is an ensemble that has just elected its first leader.
type venue interface {
	// dial shakes hands. To resume a session it is given a connection that the session has had.
	dial(server ensemble.ID, hello ensemble.Hello, earlier connection) (connection, znode.Code)
	// awaitExpiry reports whether a session that nobody keeps alive ends within a limit.
	awaitExpiry(id znode.SessionID, limit time.Duration) bool
}

// connection is what a venue dials. A socket that closes is ConnectionLoss.
type connection interface {
	granted() (znode.SessionID, time.Duration)
	// do returns the reply, and the events that came ahead of it.
	do(znode.Request) (znode.Reply, []znode.Event)
	// events lets every server catch up, and returns those that have yet to be returned.
	events() []znode.Event
	drop()
}

// replay plays the steps of one case.
type replay struct {
	venue
	t        *testing.T
	sessions map[string]*session
	// origin is the zxid that the case counts from.
	origin znode.Zxid
}

type session struct {
	id        znode.SessionID
	timeout   time.Duration
	conn, old connection
	// seen is the newest zxid in a reply, and seenBefore what it was at the last reconnect.
	seen, seenBefore znode.Zxid
}

func conform(t *testing.T, c recordedCase, v venue) {
	r := &replay{venue: v, t: t, origin: znode.FirstZxid(1), sessions: map[string]*session{}}
	for _, name := range slices.Sorted(maps.Keys(c.Sessions)) {
		if got := r.connect(name, c.Sessions[name]); got.Err != znode.OK {
			t.Fatalf("%s cannot connect: %v", name, got.Err)
		}
		r.origin++
	}
	for i, step := range c.Steps {
		got, want := r.play(step).canonical(t, c.UnorderedDeletes), step.Want.canonical(t, c.UnorderedDeletes)
		if got != want {
			t.Fatalf("%s\nstep %d: %s %s %s\n got %s\nwant %s", c.Note, i+1, step.S, step.Op, step.Path, got, want)
		}
	}
}

func (r *replay) play(step step) (got outcome) {
	switch s := r.sessions[step.S]; step.Op {
	case "connect":
		got = r.connect(step.S, step.handshake)
	case "reconnect":
		hello := ensemble.Hello{Resume: true, Session: s.id, Timeout: s.timeout, Seen: s.seen + step.ZxidAhead}
		var conn connection
		if conn, got.Err = r.dial(step.Server, hello, s.conn); got.Err == znode.OK {
			s.old, s.conn, s.seenBefore = s.conn, conn, s.seen
		}
	case "disconnect":
		s.conn.drop()
	case "awaitExpiry":
		if !r.awaitExpiry(s.id, 2*s.timeout) {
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
	got.Events = map[string][]event{}
	for _, name := range slices.Sorted(maps.Keys(r.sessions)) {
		for _, conn := range []connection{r.sessions[name].old, r.sessions[name].conn} {
			if conn == nil {
				continue
			}
			if events := conn.events(); len(events) > 0 {
				got.Events[name] = append(got.Events[name], recordedEvents(events)...)
			}
		}
	}
	return got
}

func (r *replay) connect(name string, h handshake) outcome {
	conn, err := r.dial(h.Server, ensemble.Hello{Timeout: time.Duration(h.TimeoutMs) * time.Millisecond}, nil)
	s := &session{conn: conn}
	if r.sessions[name] = s; err == znode.OK {
		s.id, s.timeout = conn.granted()
	}
	return outcome{Err: err, TimeoutMs: s.timeout.Milliseconds()}
}

func (r *replay) call(s *session, via string, request znode.Request) outcome {
	reply, before := map[string]connection{"": s.conn, "old": s.old}[via].do(request)
	if reply.Err == znode.ConnectionLoss {
		return outcome{Err: reply.Err}
	}
	got := r.body(&request, &reply)
	got.EventsBeforeReply = recordedEvents(before)
	// The recording has the zxid of every reply but these.
	if via == "" && request.Op != znode.SetWatches {
		s.seen = reply.Zxid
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

func recordedEvents(events []znode.Event) (recorded []event) {
	for _, e := range events {
		recorded = append(recorded, event{e.Type.String(), e.Path})
	}
	return recorded
}

type simulatedVenue struct {
	*cluster
	t     *testing.T
	ended map[znode.SessionID]bool
}

func newSimulatedVenue(t *testing.T, recorded recording, seed uint64) *simulatedVenue {
	config := zooCfg(recorded.Servers, time.Duration(recorded.TickTimeMs)*time.Millisecond)
	v := &simulatedVenue{newCluster(t, config, seed, 2*hop), t, map[znode.SessionID]bool{}}
	v.onCommit = func(txn *ensemble.Txn) { v.ended[txn.Call.Session] = txn.Call.Op == znode.CloseSession }
	v.Boot()
	if leader := v.Leader(); leader == nil || leader.ID() != recorded.Leader {
		t.Fatalf("%v does not lead", recorded.Leader)
	}
	return v
}

func (v *simulatedVenue) awaitExpiry(id znode.SessionID, limit time.Duration) bool {
	return v.waitFor(limit, func() bool { return v.ended[id] })
}

func (v *simulatedVenue) dial(server ensemble.ID, hello ensemble.Hello, _ connection) (connection, znode.Code) {
	c := simulatedConnection{v, v.DialRaw(v.newNode("c"), server, hello)}
	switch v.wait(settle); {
	case c.raw.Refused:
		return nil, znode.SessionExpired
	case c.raw.Session != 0:
		return c, znode.OK
	default:
		return nil, c.unanswered()
	}
}

type simulatedConnection struct {
	venue *simulatedVenue
	raw   *ensemble.RawConn
}

func (c simulatedConnection) granted() (znode.SessionID, time.Duration) {
	return c.raw.Session, c.raw.Timeout
}

func (c simulatedConnection) drop() { c.raw.Close() }

func (c simulatedConnection) unanswered() znode.Code {
	if !c.raw.Broken {
		c.venue.t.Fatal("the server neither answers nor closes the socket")
	}
	return znode.ConnectionLoss
}

func (c simulatedConnection) do(request znode.Request) (znode.Reply, []znode.Event) {
	call := c.raw.Send(request)
	if c.venue.wait(settle); c.raw.Answered != call {
		return znode.Reply{Err: c.unanswered()}, nil
	}
	return call.Reply, c.take(c.raw.BeforeReply)
}

func (c simulatedConnection) events() []znode.Event {
	c.venue.wait(settle)
	return c.take(len(c.raw.Events))
}

func (c simulatedConnection) take(n int) (events []znode.Event) {
	events, c.raw.Events = c.raw.Events[:n], c.raw.Events[n:]
	return events
}
