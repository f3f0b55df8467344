//go:build live

package ensemble_test

import (
	"io"
	"log"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// side is an ensemble, real or simulated, whose servers start down.
type side interface {
	start(id int)
	kill(id int)
	// write creates a node, on a session that stays with that server for the rest of the test.
	write(id int, await bool)
	cut(ids []int, silent bool)
	heal()
	pass(time.Duration)
	status(id int) localzk.Status
}

// Only a pause of 4 s could unseat a leader, and no session lapses, so a busy machine adds neither
// an epoch nor a txn.
const (
	sideTick                     = 250 * time.Millisecond
	sideInitLimit, sideSyncLimit = 40, 16
	sideSession                  = time.Hour
)

type realSide struct {
	t        *testing.T
	ensemble *localzk.Ensemble
	size     int
	clients  map[int]*zk.Conn
}

func newRealSide(t *testing.T, servers, observers int) *realSide {
	return &realSide{t, zktest.Ensemble(t, localzk.Config{
		Servers: servers, Observers: observers, Tick: sideTick, InitLimit: sideInitLimit, SyncLimit: sideSyncLimit,
		MaxSession: sideSession, Down: true,
	}), servers + observers, map[int]*zk.Conn{}}
}

// start waits for the client port, which opens just before the server first votes.
func (r *realSide) start(id int) {
	if err := r.ensemble.Restart(id); err != nil {
		r.t.Fatal(err)
	}
	for r.status(id).Mode != localzk.Down {
		if conn, err := net.Dial("tcp", r.ensemble.Address(id)); err == nil {
			_ = conn.Close()
			return
		}
		r.pass(20 * time.Millisecond)
	}
	r.t.Fatal(r.ensemble.AwaitServing(r.t.Context()))
}

func (r *realSide) write(id int, await bool) {
	if r.clients[id] == nil {
		conn, _, err := zk.Connect([]string{r.ensemble.Address(id)}, sideSession, zk.WithLogger(log.New(io.Discard, "", 0)))
		if err != nil {
			r.t.Fatal(err)
		}
		r.t.Cleanup(conn.Close)
		r.clients[id] = conn
	}
	conn, result := r.clients[id], make(chan error, 1)
	go func() {
		_, err := conn.Create("/n", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll))
		result <- err
	}()
	if await {
		if err := <-result; err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *realSide) cut(ids []int, silent bool) {
	for from := 1; from <= r.size; from++ {
		for to := 1; to <= r.size; to++ {
			across := slices.Contains(ids, from) != slices.Contains(ids, to)
			r.ensemble.SetLink(from, to, localzk.Link{Held: across && silent, Reset: across && !silent})
		}
	}
}

func (r *realSide) kill(id int)                  { r.ensemble.Kill(id) }
func (r *realSide) heal()                        { r.cut(nil, false) }
func (r *realSide) pass(d time.Duration)         { time.Sleep(d) }
func (r *realSide) status(id int) localzk.Status { return r.ensemble.Status(id) }

type simulatedSide struct {
	*cluster
	t       *testing.T
	clients map[int]*ensemble.RawConn
	severed *ensemble.Cut
}

func newSimulatedSide(t *testing.T, servers, observers int) *simulatedSide {
	config := zooCfg(servers, sideTick)
	config.Observers, config.InitLimit, config.SyncLimit, config.MaxSession = observers, sideInitLimit, sideSyncLimit, sideSession
	return &simulatedSide{cluster: newCluster(t, config, 1, hop), t: t, clients: map[int]*ensemble.RawConn{}}
}

func (s *simulatedSide) write(id int, await bool) {
	if s.clients[id] == nil {
		s.clients[id] = s.DialRaw(s.newNode("c"), ensemble.ID(id), ensemble.Hello{Timeout: sideSession})
		s.wait(settle)
	}
	conn := s.clients[id]
	call := conn.Send(operation{Op: "create", Path: "/n", Mode: "persistent_sequential"}.request(s.t))
	if await && !s.waitFor(time.Second, func() bool { return conn.Answered == call }) {
		s.t.Fatal("the simulator did not answer a write")
	}
}

func (s *simulatedSide) cut(ids []int, silent bool) {
	var servers []ensemble.ID
	for _, id := range ids {
		servers = append(servers, ensemble.ID(id))
	}
	s.severed = s.isolate(servers, silent)
}

func (s *simulatedSide) start(id int)         { s.Server(ensemble.ID(id)).Start() }
func (s *simulatedSide) kill(id int)          { s.Server(ensemble.ID(id)).Crash() }
func (s *simulatedSide) heal()                { s.net.Heal(s.severed) }
func (s *simulatedSide) pass(d time.Duration) { s.wait(d) }

// status gives the zxid of the last txn that was logged, or of the start of a leader's epoch.
func (s *simulatedSide) status(id int) localzk.Status {
	server := s.Server(ensemble.ID(id))
	var zxid znode.Zxid
	if txns := server.Log(); len(txns) > 0 {
		zxid = txns[len(txns)-1].Zxid
	}
	switch {
	case !server.Serving():
		return localzk.Status{Mode: localzk.Looking}
	case server.Role() == ensemble.Following:
		return localzk.Status{Mode: localzk.Following, Zxid: int64(zxid)}
	case server.Role() == ensemble.Observing:
		return localzk.Status{Mode: localzk.Observing, Zxid: int64(zxid)}
	default:
		return localzk.Status{Mode: localzk.Leading, Zxid: int64(max(zxid, znode.FirstZxid(server.Epoch())))}
	}
}
