package ensemble_test

import (
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Round figures, so that a trace can be checked by counting hops and fsyncs.
const (
	hop   = time.Millisecond
	fsync = 5 * time.Millisecond
	// settle is long enough for a write to reach every server and client.
	settle = 50 * time.Millisecond
)

// cluster is an ensemble on its own network, and the Observer of it.
type cluster struct {
	*ensemble.Ensemble
	loop loop.Loop
	net  ensemble.Network

	onCommit func(*ensemble.Txn)
	onChange func(*ensemble.Server)
}

// zooCfg is the configuration under which the real ensemble was observed.
func zooCfg(servers int, tick time.Duration) ensemble.Config {
	return ensemble.Config{
		Servers: servers, Tick: tick, InitLimit: 10, SyncLimit: 5, ContainerSweep: time.Minute, Fsync: fsync,
	}
}

// newCluster returns servers that are all down. The test fails if the monitor sees a breach.
func newCluster(t *testing.T, config ensemble.Config, seed uint64, jitter time.Duration) *cluster {
	c := newUncheckedCluster(config, seed, jitter)
	t.Cleanup(func() {
		if err := c.Breach(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	})
	return c
}

func newUncheckedCluster(config ensemble.Config, seed uint64, jitter time.Duration) *cluster {
	c := &cluster{onCommit: func(*ensemble.Txn) {}, onChange: func(*ensemble.Server) {}}
	c.loop.Reset((&choice.Source{Seed: int64(seed)}).Stream(0))
	c.net.Reset(&c.loop, hop, jitter)
	c.Ensemble = ensemble.New(config, &c.net, c)
	return c
}

func (c *cluster) Committed(txn *ensemble.Txn)     { c.onCommit(txn) }
func (c *cluster) Changed(s *ensemble.Server)      { c.onChange(s) }
func (c *cluster) Served(*znode.Call, ensemble.ID) {}

func (c *cluster) newNode(name string) *ensemble.Node {
	return &ensemble.Node{Name: name, Clock: loop.NewClock(&c.loop, 0)}
}

func (c *cluster) wait(d time.Duration) { c.loop.RunUntil(c.loop.Now() + d) }

// waitFor asks done after each event, and reports whether it said yes within limit.
func (c *cluster) waitFor(limit time.Duration, done func() bool) bool {
	late := false
	c.loop.After(limit, func() { late = true })
	for !late && !done() {
		c.loop.Step()
	}
	return !late
}

// isolate cuts some servers off from the other servers. Clients still reach them all.
func (c *cluster) isolate(ids []ensemble.ID, silent bool) *ensemble.Cut {
	cut := &ensemble.Cut{Silent: silent}
	for i := range c.Size() {
		if s := c.Server(ensemble.ID(i + 1)); slices.Contains(ids, s.ID()) {
			cut.From = append(cut.From, &s.Node)
		} else {
			cut.To = append(cut.To, &s.Node)
		}
	}
	c.net.Sever(cut)
	return cut
}

// open starts a session on a server, and gives it time to commit.
func (c *cluster) open(server ensemble.ID) *ensemble.RawConn {
	conn := c.DialRaw(c.newNode("c"), server, ensemble.Hello{Timeout: time.Minute})
	c.wait(settle)
	return conn
}
