package ensemble

import (
	"strconv"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/network"
)

type (
	// Network carries this package's messages.
	Network = network.Network[Message]
	// Node is a machine on it.
	Node = network.Node[Message]
	// End is one end of a connection on it.
	End = network.End[Message]
	// Cut stops some of its traffic.
	Cut = network.Cut[Message]
)

// Config is the part of zoo.cfg that is modelled, and the speed of the disks.
type Config struct {
	// Servers vote, and have the lowest myids. Observers do not.
	Servers, Observers   int
	Tick                 time.Duration
	InitLimit, SyncLimit int // in ticks
	// MinSession and MaxSession clamp session timeouts; zero means 2 and 20 ticks.
	MinSession, MaxSession time.Duration
	// ContainerSweep is how often the leader removes empty containers; zero is never.
	ContainerSweep time.Duration
	// AllowsTTL lets clients make nodes that the same sweep removes.
	AllowsTTL bool
	// An fsync takes Fsync, and up to FsyncJitter more.
	Fsync, FsyncJitter time.Duration
	// FirstSequence is where the numbers in each directory start, and FirstZxid is the zxid before the first write, unless it is 0.
	FirstSequence int32
	FirstZxid     znode.Zxid
	Flaw          Flaw
}

// Flaw is a deliberate bug in the protocol. Tests use them to show that the
// monitor notices when the ensemble is wrong.
type Flaw uint8

// The flaws.
const (
	NoFlaw Flaw = iota
	RankByIDAlone
	ShortQuorum
	AckBeforeFsync
)

// Observer follows the ensemble from outside. It must not call back in.
type Observer interface {
	// Committed is told of each transaction once, when a leader first commits it.
	Committed(*Txn)
	// Served is told of each read and resumed session as a server answers it.
	Served(call *znode.Call, server ID)
	// Changed is told when a server changes role, or starts to serve.
	Changed(*Server)
}

// Ensemble is the servers of one run.
type Ensemble struct {
	// Intercept may be nil, as it is after Reset.
	Intercept Intercept

	config   Config
	loop     *loop.Loop
	net      *Network
	observer Observer
	servers  []Server
	quorum   int
	monitor  monitor
	// newestLeader is kept up to date, since a run asks for it at every call of a client.
	newestLeader *Server
	// calendar, if set, is the Unix time at which the loop would have read zero.
	calendar time.Duration
	memory   memory
}

// Reset makes an ensemble whose servers are all down. It reuses the memory of the last one.
func (e *Ensemble) Reset(config Config, net *Network, observer Observer) {
	config.MinSession, config.MaxSession = znode.SessionLimits(config.Tick, config.MinSession, config.MaxSession)
	if size := config.Servers + config.Observers; len(e.servers) != size {
		e.servers = make([]Server, size)
	}
	e.config, e.loop, e.net, e.observer, e.quorum = config, net.Loop, net, observer, config.Servers/2+1
	e.calendar, e.Intercept, e.newestLeader = 0, nil, nil
	e.memory.recycle()
	if config.Flaw == ShortQuorum {
		e.quorum--
	}
	m := &e.monitor
	*m = monitor{committed: m.committed[:0], epochs: m.epochs[:0], lastConn: m.lastConn}
	if clear(m.lastConn); m.lastConn == nil {
		m.lastConn = map[znode.SessionID]int{}
	}
	for i := range e.servers {
		e.servers[i].init(e, ID(i+1))
	}
}

// startOf is the zxid before the first txn of an epoch.
func (e *Ensemble) startOf(epoch uint32) znode.Zxid {
	if epoch == e.config.FirstZxid.Epoch() {
		return e.config.FirstZxid
	}
	return znode.FirstZxid(epoch)
}

// ID is a server's myid, from 1.
type ID uint8

var serverNames = func() (names [maxServers + 1]string) {
	for i := range names {
		names[i] = "s" + strconv.Itoa(i)
	}
	return names
}()

func (id ID) String() string { return serverNames[id] }

// Size is the number of servers, observers included.
func (e *Ensemble) Size() int { return len(e.servers) }

// Server returns the server with that myid.
func (e *Ensemble) Server(id ID) *Server { return &e.servers[id-1] }

// Boot starts every server, and runs the loop until they all serve.
func (e *Ensemble) Boot() {
	for i := range e.servers {
		e.servers[i].Start()
	}
	for deadline := e.loop.Now() + time.Hour; !e.AllServing() && e.Breach() == nil; {
		if !e.loop.Step() || e.loop.Now() > deadline {
			e.monitor.breach("the ensemble does not start")
		}
	}
}

// SetDate gives the calendar time, from which the times in stats then count. As in ZooKeeper, it also puts
// the time in session ids, so that they differ from those of any earlier ensemble.
func (e *Ensemble) SetDate(now time.Time) {
	e.calendar = time.Duration(now.UnixNano()) - e.loop.Now()
	for i := range e.servers {
		e.servers[i].sessionsCreated = now.UnixMilli() << 16 & (1<<56 - 1)
	}
}

// date is the time that a server puts in a stat.
func (s *Server) date() time.Duration {
	if s.e.calendar == 0 {
		return s.Node.Clock.Now()
	}
	return s.e.calendar + s.e.loop.Now()
}

// AllServing reports whether every server accepts clients.
func (e *Ensemble) AllServing() bool {
	for i := range e.servers {
		if !e.servers[i].serving {
			return false
		}
	}
	return true
}

// Leader is the serving leader of the newest epoch, or nil.
func (e *Ensemble) Leader() *Server { return e.newestLeader }

// changed is called whenever a server changes role, or starts to serve.
func (e *Ensemble) changed(server *Server) {
	var newest *Server
	for i := range e.servers {
		s := &e.servers[i]
		if s.role == Leading && s.serving && (newest == nil || s.currentEpoch > newest.currentEpoch) {
			newest = s
		}
	}
	e.newestLeader = newest
	e.observer.Changed(server)
}

// Expire makes the leader end a session now, and reports whether it could.
func (e *Ensemble) Expire(session znode.SessionID) bool {
	s := e.Leader()
	return s != nil && s.leader.expire(s.leader.sessions.live(session))
}

// Interfere makes the leader propose a write that no client sent, as an operator
// might. The session is 0, or the one to close. It returns nil when there is no leader.
func (e *Ensemble) Interfere(request znode.Request, session znode.SessionID) *znode.Call {
	s := e.Leader()
	if s == nil {
		return nil
	}
	call := &znode.Call{Request: request, Session: session}
	s.leader.propose(call, 0, 0)
	return call
}

// Breach returns the first violation of the ensemble's own invariants, or nil.
func (e *Ensemble) Breach() error { return e.monitor.first }
