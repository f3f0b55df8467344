//go:build live

package ensemble_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

const (
	// On both sides the last server leads.
	sideServers = 3
	// never is longer than a test, so that no expiry or sweep takes a zxid.
	never = time.Hour
)

// host is an ensemble, simulated or real, as a client meets it. A socket that closes is ConnectionLoss.
type host interface {
	// dial opens a session, or resumes that of an earlier socket.
	dial(server int, earlier socket, seen znode.Zxid) (socket, znode.Code)
	// quiesce waits until every server has applied what one has, and returns that zxid.
	quiesce(server int) znode.Zxid
}

type socket interface {
	session() znode.SessionID
	// do returns the reply, and the events that have come since the last.
	do(znode.Request) (znode.Reply, []znode.Event)
	logIn(secret string)
	drop()
}

// probe is a read that flushes a socket's events, and shows its server's zxid.
var probe = znode.Request{Op: znode.Exists, Path: "/none"}

type simulatedHost struct{ *cluster }

func newSimulatedHost(seed uint64) simulatedHost {
	config := zooCfg(sideServers, 2*time.Second)
	config.MaxSession, config.ContainerSweep, config.AllowsTTL = never, never, true
	for ; ; seed++ {
		c := newUncheckedCluster(config, seed, 2*hop)
		if c.Boot(); c.Leader().ID() == sideServers {
			return simulatedHost{c}
		}
	}
}

func (s simulatedHost) dial(server int, earlier socket, seen znode.Zxid) (socket, znode.Code) {
	hello := ensemble.Hello{Timeout: never, Seen: seen}
	if earlier != nil {
		hello.Resume, hello.Session = true, earlier.session()
	}
	conn := s.DialRaw(s.newNode("c"), ensemble.ID(server), hello)
	switch s.wait(settle); {
	case conn.Refused:
		return nil, znode.SessionExpired
	case conn.Broken:
		return nil, znode.ConnectionLoss
	case conn.Session == 0:
		panic("a simulated server neither answers nor closes the socket")
	}
	return simulatedSocket{s.cluster, conn}, znode.OK
}

func (s simulatedHost) quiesce(server int) znode.Zxid {
	s.wait(settle)
	log := s.Server(ensemble.ID(server)).Log()
	return log[len(log)-1].Zxid
}

type simulatedSocket struct {
	cluster *cluster
	conn    *ensemble.RawConn
}

func (s simulatedSocket) session() znode.SessionID { return s.conn.Session }
func (s simulatedSocket) logIn(secret string)      { s.conn.Logins = s.conn.Logins.With(secret) }
func (s simulatedSocket) drop()                    { s.conn.Close() }

func (s simulatedSocket) do(request znode.Request) (znode.Reply, []znode.Event) {
	call := s.conn.Send(request)
	s.cluster.wait(settle)
	switch events := s.conn.Events; {
	case s.conn.Answered == call:
		s.conn.Events = events[s.conn.BeforeReply:]
		return call.Reply, slices.Clone(events[:s.conn.BeforeReply])
	case s.conn.Broken:
		return znode.Reply{Err: znode.ConnectionLoss}, events
	default:
		panic("a simulated server neither answers nor closes the socket")
	}
}

type realHost struct {
	t         *testing.T
	addresses []string
	// onlookers has a session on each server, outside any sequence.
	onlookers []socket
	// readsAnyMulti is false for a release that cannot read a multi in which a create has unknown flags.
	readsAnyMulti bool
}

func newRealHost(t *testing.T) *realHost {
	local := zktest.Ensemble(t, localzk.Config{
		Servers: sideServers, MaxSession: never, ContainerSweep: never, Properties: []string{
			"zookeeper.forceSync=no", "zookeeper.extendedTypesEnabled=true",
			"zookeeper.DigestAuthenticationProvider.superDigest=" + zk.DigestACL(zk.PermAll, "super", "user")[0].ID,
		},
	})
	r := &realHost{t: t}
	for id := 1; id <= sideServers; id++ {
		if local.Status(id).Mode == localzk.Leading {
			r.addresses = append(r.addresses, local.Address(id))
		} else {
			r.addresses = slices.Insert(r.addresses, 0, local.Address(id))
		}
	}
	for server := 1; server <= sideServers; server++ {
		onlooker, code := r.dial(server, nil, 0)
		if code != znode.OK {
			t.Fatalf("server %d answers a new session with %v", server, code)
		}
		onlooker.logIn("super:user") // so that it can clear away any node
		t.Cleanup(onlooker.drop)
		go nudge(onlooker.(realSocket).conn)
		r.onlookers = append(r.onlookers, onlooker)
	}
	// 3.8.0 refuses only that create, as the simulator does. 3.9.4 refuses the whole request.
	modeless := znode.Request{Op: znode.Multi, Ops: []znode.Request{{Op: znode.Create, Path: base, Flags: 7}}}
	reply, err := r.onlookers[sideServers-1].(realSocket).conn.Do(modeless)
	if r.readsAnyMulti = reply.Failure() == znode.BadArguments; !r.readsAnyMulti && !errors.Is(err, jute.MarshallingError) {
		t.Fatalf("a multi with unknown flags gets %v (%v)", reply.Failure(), err)
	}
	return r
}

// nudge pings until the socket closes. A quiet ZooKeeper 3.8.0 can sit on a
// request until the next one comes (ZOOKEEPER-4537).
func nudge(conn *zkraw.Conn) {
	for conn.Ping() == nil {
		time.Sleep(100 * time.Millisecond)
	}
}

func (r *realHost) dial(server int, earlier socket, seen znode.Zxid) (socket, znode.Code) {
	hello := jute.Hello{Timeout: never, Seen: seen}
	if earlier, resume := earlier.(realSocket); resume {
		hello.Session, hello.Password = earlier.conn.Session, earlier.conn.Password
	}
	conn, err := zkraw.Dialer{}.Dial(r.t.Context(), r.addresses[server-1], hello)
	if errors.Is(err, zkraw.ErrExpired) {
		return nil, znode.SessionExpired
	} else if hasClosed(err) {
		return nil, znode.ConnectionLoss
	}
	return realSocket{conn}, znode.OK
}

func (r *realHost) quiesce(server int) znode.Zxid {
	zxid := zxidOf(r.onlookers[server-1], probe)
	for i, onlooker := range r.onlookers {
		for request := probe; i != server-1 && zxidOf(onlooker, request) < zxid; {
			request.Op = znode.Sync
		}
	}
	return zxid
}

func zxidOf(onlooker socket, request znode.Request) znode.Zxid {
	reply, _ := onlooker.do(request)
	if !reply.Err.Answered() {
		panic("a real server has let an onlooker go")
	}
	return reply.Zxid
}

type realSocket struct{ conn *zkraw.Conn }

func (s realSocket) session() znode.SessionID { return s.conn.Session }
func (s realSocket) logIn(secret string)      { _ = s.conn.SendLogin(secret) } // the next call meets any error
func (s realSocket) drop()                    { s.conn.Close() }

func (s realSocket) do(request znode.Request) (znode.Reply, []znode.Event) {
	reply, err := s.conn.Do(request)
	events := s.conn.Events
	if s.conn.Events = nil; !reply.Err.Answered() && hasClosed(err) {
		reply = znode.Reply{Err: znode.ConnectionLoss}
	}
	return reply, events
}
