// Package realzk puts real ZooKeeper servers at the far end of a run's simulated network, and works out
// afterwards in which order they did things, so that the run can be judged as a simulated one is.
package realzk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Cluster is real servers, and a root on them that nothing else uses. Trials that give
// the servers no faults may use it at the same time.
type Cluster struct {
	// addresses are the servers', by myid if they are local.
	addresses []string
	// local is nil for the user's own cluster, whose servers get no faults.
	local *localzk.Ensemble
	// observers is how many of the local servers do not vote.
	observers int
	// dialer and admin use the cluster's real paths, with no root in front.
	dialer zkraw.Dialer
	admin  admin
	root   string
	areas  atomic.Int64
	// silent has the addresses of the user's servers at which a handshake has timed out.
	silent sync.Map
}

// Local starts an ensemble on loopback.
func Local(ctx context.Context, servers, observers int, timing scenario.Timing) (*Cluster, error) {
	local, err := localzk.Start(ctx, localzk.Config{
		Servers: servers, Observers: observers, Tick: timing.Tick, InitLimit: timing.InitLimit, SyncLimit: timing.SyncLimit,
		MinSession: timing.MinSession, MaxSession: cmp.Or(timing.MaxSession, max(20*timing.Tick, time.Minute, timing.MinSession)),
		ContainerSweep: timing.ContainerSweep,
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{local: local, observers: observers}
	for id := 1; id <= servers+observers; id++ {
		c.addresses = append(c.addresses, local.Address(id))
	}
	if err := c.open(ctx, ""); err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return c, nil
}

// Connect uses a cluster that is already running. The login is a digest's "user:password", or empty.
func Connect(ctx context.Context, addresses []string, chroot, login string) (*Cluster, error) {
	c := &Cluster{addresses: addresses, dialer: zkraw.Dialer{Digest: login}}
	if err := c.open(ctx, chroot); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cluster) open(ctx context.Context, chroot string) error {
	c.admin = c.newAdmin()
	if err := c.admin.connect(ctx); err != nil {
		return err
	}
	c.root = chroot + "/zksim-" + strings.ToLower(rand.Text())
	err := c.admin.create(context.WithoutCancel(ctx), c.root) // not cancelled, or a root could be left that Close does not know of
	switch {
	case err == nil:
		return nil
	case errors.Is(err, znode.NoNode.Err()):
		err = fmt.Errorf("the chroot %s does not exist", chroot)
	case !errors.Is(err, jute.NoAuth) && !errors.Is(err, jute.NeedsAuth):
	case c.dialer.Digest == "":
		err = fmt.Errorf("the cluster wants a login: %w", err)
	default:
		err = fmt.Errorf("the cluster refuses this login: %w", err)
	}
	c.admin.close()
	return err
}

func (c *Cluster) newAdmin() admin {
	return admin{addresses: c.addresses, dialer: c.dialer, patience: outageLimit}
}

// Addresses has the host and port of each server.
func (c *Cluster) Addresses() []string { return c.addresses }

// IsLocal reports whether zksim has started the servers, and so may give them faults.
func (c *Cluster) IsLocal() bool { return c.local != nil }

// Size is the number of servers that clients can connect to.
func (c *Cluster) Size() int { return len(c.addresses) }

// Voters leaves out the observers of a local ensemble. Those of any other are not told apart.
func (c *Cluster) Voters() int { return c.Size() - c.observers }

// ElectLast restarts the leader of a local ensemble until the voter with the highest myid leads, as it does when
// all start at once. Real servers start one after another, and where the leader stands decides how long writes take.
func (c *Cluster) ElectLast(ctx context.Context) error {
	const attempts = 5
	for restarts := 0; c.local.Status(c.Voters()).Mode == localzk.Following; restarts++ {
		if restarts == attempts {
			return fmt.Errorf("server %d does not become the leader", c.Voters())
		}
		for id := 1; id < c.Voters(); id++ {
			if c.local.Status(id).Mode == localzk.Leading {
				c.local.Kill(id)
				if err := c.local.Restart(id); err != nil {
					return err
				}
				break
			}
		}
		if err := c.local.AwaitServing(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close stops a local ensemble, and removes the root from any other.
func (c *Cluster) Close() error {
	defer c.admin.close()
	if c.local != nil {
		return c.local.Close()
	}
	c.admin.patience = reachLimit
	if err := c.admin.remove(context.Background(), c.root); err != nil {
		return fmt.Errorf("cannot remove %s, so delete it by hand: %w", c.root, err)
	}
	return nil
}

// Grant is the session timeout that the servers give when they are asked for one.
func (c *Cluster) Grant(ctx context.Context, asked time.Duration) (time.Duration, error) {
	conn, err := c.admin.dialAny(ctx, asked)
	if err != nil {
		return 0, err
	}
	EndSession(conn)
	return conn.Timeout, nil
}

var errSilent = errors.New("the server does not answer")

// dial connects a client. A user's server at which a handshake times out is not tried
// again, since go-zookeeper would otherwise wait for it on every lap of the hosts.
func (c *Cluster) dial(ctx context.Context, dialer zkraw.Dialer, server ensemble.ID, hello jute.Hello) (*zkraw.Conn, error) {
	address := c.addresses[server-1]
	if c.local != nil || len(c.addresses) == 1 {
		return dialer.Dial(ctx, address, hello)
	}
	if _, silent := c.silent.Load(address); silent {
		return nil, errSilent
	}
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	conn, err := dialer.Dial(ctx, address, hello)
	if errors.Is(err, context.DeadlineExceeded) {
		c.silent.Store(address, true)
	}
	return conn, err
}

// NewArea makes an empty node under the root for one run, and returns a dialer for which that node is "/".
// Close removes it together with the root. NewArea and RemoveArea are for one goroutine at a time.
func (c *Cluster) NewArea(ctx context.Context) (zkraw.Dialer, error) {
	area := c.nextArea()
	return area, c.admin.create(ctx, area.Root)
}

// RemoveArea removes an area ahead of Close.
func (c *Cluster) RemoveArea(ctx context.Context, area zkraw.Dialer) error {
	return c.admin.remove(ctx, area.Root)
}

func (c *Cluster) nextArea() zkraw.Dialer {
	area := c.dialer
	area.Root = fmt.Sprintf("%s/%d", c.root, c.areas.Add(1))
	return area
}
