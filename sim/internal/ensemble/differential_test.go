//go:build live

package ensemble_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/znode"
)

// sample is how many sequences are run unless a flag says otherwise.
const sample = 120

// TestDifferential gives the simulated ensemble and three real servers the same
// sequences of operations, and requires the same answers and events. The flags
// -rapid.checks and -rapid.seed choose how many sequences, and which.
func TestDifferential(t *testing.T) {
	defaultFlags(t, map[string]string{"rapid.checks": fmt.Sprint(sample), "rapid.steps": "60", "rapid.seed": "1", "rapid.nofailfile": "true"})
	servers, seen := newRealHost(t), tally{}
	rapid.Check(t, func(t *rapid.T) {
		s := newSequence(t, servers, seen)
		defer s.clear()
		s.connect(t)
		s.connect(t)
		t.Repeat(map[string]func(*rapid.T){"step": s.step})
		s.flush(func(*channel) bool { return true })
		if err := s.simulated.Breach(); err != nil {
			t.Fatal(err)
		}
	})
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%7d %s", seen[what], what)
	}
	for _, what := range mustBeSeen {
		if seen[what] == 0 && seen["sequences"] >= sample {
			t.Errorf("no sequence had %q", what)
		}
	}
}

// defaultFlags sets those that the command line has not, for the length of the test.
func defaultFlags(t *testing.T, values map[string]string) {
	for name, value := range values {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) }) // it held that before
		}
	}
}

// tally counts what was compared.
type tally map[string]int

// mustBeSeen keeps the generator honest.
var mustBeSeen = []string{
	"create OK", "create NodeExists", "create NoNode", "create NoChildrenForEphemerals", "create BadArguments",
	"delete OK", "delete NotEmpty", "delete BadVersion", "setData OK", "setData BadVersion",
	"multi OK", "multi BadVersion", "multi NoNode", "exists NoNode", "getData OK", "getChildren OK", "sync OK",
	"closeSession OK", "setWatches OK", "resume OK", "resume SessionExpired", "resume ConnectionLoss",
	"moved read OK", "moved read ConnectionLoss", "moved write ConnectionLoss", "listing of over 6 children",
	"event NodeCreated", "event NodeDeleted", "event NodeDataChanged", "event NodeChildrenChanged",
	"event before its cause's reply", "event from setWatches", "event from a close",
	"create NoAuth", "create InvalidACL", "getData NoAuth", "setData NoAuth", "setACL OK", "setACL NoAuth", "getACL OK",
	"addWatch OK", "removeWatches OK", "getEphemerals OK", "getAllChildrenNumber OK", "multiRead OK", "whoAmI OK",
}

// base is the node under which each sequence works.
const base = "/t"

// sequence is one run of both ensembles, in step. Pairs hold the simulated thing, and then the real.
type sequence struct {
	t         *rapid.T
	seen      tally
	simulated simulatedHost
	real      *realHost
	views     [2]view
	// firsts has the first channel of each session.
	firsts []*channel
	// channels are those not known to have closed.
	channels []*channel
	// watched are the paths on which reads have asked for a watch.
	watched []string
	// zxid is the last, counted from the creation of base.
	zxid znode.Zxid
}

// channel is a connection on both sides.
type channel struct {
	name            string
	session, server int
	sockets         [2]socket
	// moved is set once its session has a newer one.
	moved bool
	// unordered is set if a session has ended since its last reply.
	unordered bool
}

func newSequence(t *rapid.T, servers *realHost, seen tally) *sequence {
	seen["sequences"]++
	s := &sequence{t: t, seen: seen, real: servers, simulated: newSimulatedHost(rapid.Uint64Range(0, 999).Draw(t, "seed"))}
	creator, _ := s.simulated.dial(sideServers, nil, 0)
	for i, creator := range []socket{creator, servers.onlookers[sideServers-1]} {
		if reply, _ := creator.do(znode.Request{Op: znode.Create, Path: base}); reply.Err != znode.OK {
			t.Fatalf("cannot create %s: %v", base, reply.Err)
		}
		s.views[i] = view{origin: s.sides()[i].quiesce(sideServers), sessions: map[znode.SessionID]int64{}, times: map[int64]int64{}}
	}
	return s
}

func (s *sequence) sides() [2]host { return [2]host{s.simulated, s.real} }

// clear leaves the real servers as the sequence found them.
func (s *sequence) clear() {
	for _, c := range s.channels {
		c.sockets[1].drop()
	}
	for _, first := range s.firsts {
		if last, code := s.real.dial(sideServers, first.sockets[1], 0); code == znode.OK {
			last.do(znode.Request{Op: znode.CloseSession})
			last.drop()
		}
	}
	s.real.quiesce(sideServers)
	removeAll(s.real.onlookers[sideServers-1], base)
}

func removeAll(leader socket, path string) {
	listing, _ := leader.do(znode.Request{Op: znode.GetChildren, Path: path})
	for _, name := range listing.Node.AppendChildren(nil) {
		removeAll(leader, path+"/"+name)
	}
	leader.do(znode.Request{Op: znode.Delete, Path: path, Version: znode.AnyVersion})
}

func (s *sequence) agree(what string, answers [2]string) {
	if answers[0] != answers[1] {
		s.t.Fatalf("%s\nsimulated: %s\n     real: %s", what, answers[0], answers[1])
	}
}

// quiesce checks that the last step took as many zxids on both sides.
func (s *sequence) quiesce(server int) {
	var zxids [2]string
	for i, side := range s.sides() {
		s.zxid = side.quiesce(server) - s.views[i].origin
		zxids[i] = fmt.Sprint(int64(s.zxid))
	}
	s.agree("the last zxid", zxids)
}

// dial opens a channel of a session, which is new if it is the next in number.
// The client claims to have seen that many zxids more than there are.
func (s *sequence) dial(session, server int, ahead znode.Zxid) *channel {
	c := &channel{name: fmt.Sprintf("s%d@%d", session, server), session: session, server: server}
	earlier, kind := &channel{}, "connect"
	if session < len(s.firsts) {
		earlier, kind = s.firsts[session], "resume"
	}
	var codes [2]znode.Code
	for i, side := range s.sides() {
		c.sockets[i], codes[i] = side.dial(server, earlier.sockets[i], s.views[i].origin+s.zxid+ahead)
	}
	s.t.Logf("%s %s: %v", c.name, kind, codes[1])
	s.seen["operations"]++
	s.seen[kind+" "+codes[1].String()]++
	if codes[1] == znode.OK {
		for _, other := range s.channels {
			other.moved = other.moved || other.session == session
		}
		if s.channels = append(s.channels, c); session == len(s.firsts) {
			s.firsts = append(s.firsts, c)
		}
	}
	s.agree(c.name+" "+kind, [2]string{codes[0].String(), codes[1].String()})
	if codes[1] != znode.OK {
		return nil
	}
	for i := range s.views {
		s.views[i].sessions[c.sockets[i].session()] = int64(session + 1)
	}
	s.quiesce(server)
	return c
}

func (s *sequence) drop(c *channel) {
	for _, socket := range c.sockets {
		socket.drop()
	}
	s.channels = slices.DeleteFunc(s.channels, func(other *channel) bool { return other == c })
}

// call makes a request, and then looks at what it has sent to the other channels.
func (s *sequence) call(c *channel, request znode.Request) {
	closing := request.Op == znode.CloseSession
	for _, other := range s.channels {
		other.unordered = other.unordered || closing
	}
	reply, events := s.exchange(c, request)
	s.count(c, &request, &reply, events)
	if closing && reply.Err == znode.OK {
		s.drop(c)
		for _, other := range s.channels {
			other.moved = other.moved || other.session == c.session
		}
	}
	s.quiesce(c.server)
	// Reading from a channel that has moved can close it, so that is left to the generator.
	if n := s.flush(func(other *channel) bool { return !other.moved && (request.Op.IsWrite() || other == c) }); closing {
		s.seen["event from a close"] += n
	}
}

// flush compares the events that are waiting on some channels, and returns their number.
func (s *sequence) flush(wanted func(*channel) bool) (n int) {
	for _, c := range slices.Clone(s.channels) {
		if wanted(c) {
			_, events := s.exchange(c, probe)
			n += len(events)
		}
	}
	return n
}

// exchange compares the replies to a request, and the events that come before them.
func (s *sequence) exchange(c *channel, request znode.Request) (znode.Reply, []znode.Event) {
	var (
		replies [2]znode.Reply
		events  [2][]znode.Event
		answers [2]string
	)
	for i, socket := range c.sockets {
		replies[i], events[i] = socket.do(s.views[i].absolute(request))
		answers[i] = s.views[i].describe(&request, &replies[i])
	}
	what := c.name + " " + describeRequest(&request)
	if !request.Equal(&probe) || len(events[1]) > 0 {
		s.t.Logf("%s: %v %s", what, events[1], answers[1])
	}
	s.agree(what, answers)
	for _, event := range events[1] {
		s.seen["event "+event.Type.String()]++
	}
	if replies[1].Err == znode.ConnectionLoss {
		// A socket that closes may take its last events with it.
		s.drop(c)
		events[0] = slices.DeleteFunc(events[0], func(e znode.Event) bool { return !slices.Contains(events[1], e) })
		events[0] = events[0][:min(len(events[0]), len(events[1]))]
	}
	s.agree("the events before "+what, [2]string{describeEvents(events[0], c.unordered), describeEvents(events[1], c.unordered)})
	c.unordered = false
	return replies[1], events[1]
}

func (s *sequence) count(c *channel, request *znode.Request, reply *znode.Reply, events []znode.Event) {
	kind := request.Op.String()
	switch {
	case c.moved && request.Op.IsWrite():
		kind = "moved write"
	case c.moved:
		kind = "moved read"
	case request.Op == znode.SetWatches:
		s.seen["event from setWatches"] += len(events)
	case request.Op == znode.GetChildren && reply.Err == znode.OK && reply.Node.Stat().NumChildren > 6:
		s.seen["listing of over 6 children"]++ // the hash set has grown
	default:
		s.seen["event before its cause's reply"] += len(events)
	}
	s.seen["operations"]++
	s.seen[kind+" "+reply.Failure().String()]++
}

// describeEvents leaves out the order if asked. A real server ends a session's
// nodes in the hash-set order of their paths, and the simulator does not.
func describeEvents(events []znode.Event, unordered bool) string {
	if unordered {
		slices.SortFunc(events, func(a, b znode.Event) int { return cmp.Compare(a.String(), b.String()) })
	}
	return fmt.Sprintf("%q", events)
}

func describeRequest(r *znode.Request) string {
	text := fmt.Sprintf("%v %q", r.Op, r.Path)
	if r.Terms != nil {
		text += fmt.Sprint(" ", *r.Terms)
	}
	switch r.Op {
	case znode.Create, znode.AddWatch, znode.RemoveWatches:
		return fmt.Sprintf("%s %q flags %d", text, r.Data, r.Flags)
	case znode.Delete, znode.SetData, znode.Check:
		return fmt.Sprintf("%s %q version %d", text, r.Data, r.Version)
	case znode.SetWatches:
		return fmt.Sprintf("%v %q", r.Op, *r.Watches)
	case znode.Multi, znode.MultiRead:
		text = r.Op.String()
		for i := range r.Ops {
			text += " [" + describeRequest(&r.Ops[i]) + "]"
		}
		return text
	default:
		return fmt.Sprintf("%s watch %t", text, r.Watch)
	}
}

// view puts one side's replies in terms that hold for both.
type view struct {
	origin znode.Zxid
	// sessions gives each a number, from 1.
	sessions map[znode.SessionID]int64
	// times are those that stats have given for each zxid.
	times map[int64]int64
}

func (v *view) absolute(request znode.Request) znode.Request {
	if request.Watches != nil {
		request.Watches = new(*request.Watches)
		request.Watches.Since += v.origin
	}
	return request
}

func (v *view) describe(request *znode.Request, reply *znode.Reply) string {
	if !reply.Err.Answered() {
		return reply.Err.String()
	}
	return fmt.Sprintf("zxid %d %s", reply.Zxid-v.origin, v.result(request, reply))
}

func (v *view) result(request *znode.Request, reply *znode.Reply) string {
	text := fmt.Sprintf("%v %q", reply.Err, reply.Path)
	switch request.Op {
	case znode.GetEphemerals, znode.WhoAmI: // which come from sets, in no order
		return fmt.Sprintf("%s %q", text, slices.Sorted(slices.Values(xslices.Map(reply.Results, func(r znode.Reply) string { return r.Path }))))
	case znode.GetAllChildrenNumber:
		return fmt.Sprintf("%s %d", text, reply.Count)
	default:
	}
	for i, result := range reply.Results {
		if op := &request.Ops[i]; op.Op == znode.GetChildren && result.Node != nil {
			text += fmt.Sprintf(" [%q]", result.Node.AppendChildren(nil)) // it comes with no stat
			continue
		}
		if op := &request.Ops[i]; op.Op == znode.Create && op.Flags != zk.FlagContainer && !op.HasTTL() {
			result.Node = nil // the wire has no place for it
		}
		text += " [" + v.result(&request.Ops[i], &result) + "]"
	}
	node := reply.Node
	if node == nil {
		return text
	} else if !strings.HasPrefix(request.Path, base) {
		return text + " a node that earlier sequences have touched"
	}
	switch request.Op {
	case znode.GetData:
		text += fmt.Sprintf(" %#v", node.Data())
	case znode.GetChildren:
		text += fmt.Sprintf(" %q", node.AppendChildren(nil))
	case znode.GetACL: // the logins that stand for the scheme auth come from a set
		text += fmt.Sprint(slices.Sorted(slices.Values(xslices.Map(node.ACL(), func(entry zk.ACL) string { return fmt.Sprint(entry) }))))
	default:
	}
	stat := node.Stat()
	stat.Ctime, stat.Mtime = v.misplaced(stat.Czxid, stat.Ctime), v.misplaced(stat.Mzxid, stat.Mtime)
	for _, zxid := range []*int64{&stat.Czxid, &stat.Mzxid, &stat.Pzxid} {
		*zxid -= int64(v.origin)
	}
	stat.EphemeralOwner = cmp.Or(v.sessions[znode.SessionID(stat.EphemeralOwner)], stat.EphemeralOwner)
	return fmt.Sprintf("%s %+v", text, stat)
}

// misplaced counts the earlier times that this one is out of order with. A txn
// has one time, and a later txn none earlier.
func (v *view) misplaced(zxid, time int64) (n int64) {
	for otherZxid, otherTime := range v.times {
		if otherZxid <= zxid && otherTime > time || otherZxid >= zxid && otherTime < time {
			n++
		}
	}
	v.times[zxid] = time
	return n
}
