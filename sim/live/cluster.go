// Package live runs recipes and replays counterexamples on real ZooKeeper servers.
package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Tick suits a local ensemble: it keeps sessions, and so faults, short.
const Tick = 200 * time.Millisecond

// Cluster is real servers, and a root on them that nothing else uses. It serves
// one run or replay at a time.
type Cluster struct {
	// addresses are the servers', by myid if they are local.
	addresses []string
	// local is nil for the user's own cluster, whose servers get no faults.
	local *localzk.Ensemble
	// dialer and admin use the cluster's real paths, with no root in front.
	dialer zkraw.Dialer
	admin  admin
	root   string
	areas  int
	// silent has the addresses of the user's servers at which a handshake has timed out.
	silent sync.Map
}

// Local starts an ensemble on loopback.
func Local(ctx context.Context, servers int, timing scenario.Timing) (*Cluster, error) {
	local, err := localzk.Start(ctx, localzk.Config{
		Servers: servers, Tick: timing.Tick, InitLimit: timing.InitLimit, SyncLimit: timing.SyncLimit,
		MinSession: timing.MinSession, MaxSession: cmp.Or(timing.MaxSession, max(20*timing.Tick, time.Minute, timing.MinSession)),
		ContainerSweep: timing.ContainerSweep,
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{local: local}
	for id := 1; id <= servers; id++ {
		c.addresses = append(c.addresses, local.Address(id))
	}
	if err := c.open(ctx, ""); err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return c, nil
}

// Connect uses a cluster that is already running. The login is a digest's "user:password", or empty.
func Connect(ctx context.Context, hosts Hosts, login string) (*Cluster, error) {
	c := &Cluster{addresses: hosts.Addresses, dialer: zkraw.Dialer{Digest: login}}
	if err := c.open(ctx, hosts.Chroot); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cluster) open(ctx context.Context, chroot string) error {
	c.admin = admin{addresses: c.addresses, dialer: c.dialer, patience: outageLimit}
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

// Size is the number of servers that clients can connect to.
func (c *Cluster) Size() int { return len(c.addresses) }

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

// grant is the session timeout that the servers give when they are asked for one.
func (c *Cluster) grant(ctx context.Context, asked time.Duration) (time.Duration, error) {
	conn, err := c.admin.dialAny(ctx, asked)
	if err != nil {
		return 0, err
	}
	endSession(conn)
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

// newArea makes an empty node under the root for one run, and returns a dialer
// for which that node is "/". Close removes it together with the root.
func (c *Cluster) newArea(ctx context.Context) (zkraw.Dialer, error) {
	c.areas++
	dialer := c.dialer
	dialer.Root = fmt.Sprintf("%s/%d", c.root, c.areas)
	return dialer, c.admin.create(ctx, dialer.Root)
}

// Hosts is a connect string, taken apart.
type Hosts struct {
	// Addresses are each a host and a port.
	Addresses []string
	// Chroot is a path, or empty.
	Chroot string
}

// ParseHosts reads a connect string such as "zk1:2181,zk2:2181/chroot". A port that is left out is 2181.
func ParseHosts(text string) (Hosts, error) {
	if strings.Contains(text, "@") { // the error must not repeat what may be a password
		return Hosts{}, errors.New("a connect string has no place for a login")
	}
	if strings.Contains(text, "://") {
		return Hosts{}, errors.New("a connect string is not a URL; write it as host:port,host:port/chroot")
	}
	var hosts Hosts
	list, chroot, _ := strings.Cut(strings.TrimSpace(text), "/")
	if strings.Contains(chroot, ",") {
		return Hosts{}, fmt.Errorf("the chroot %q has servers in it; write it once, at the end", "/"+chroot)
	}
	if chroot != "" {
		hosts.Chroot = "/" + strings.TrimSuffix(chroot, "/")
		if !znode.ValidPath(hosts.Chroot, false) || hosts.Chroot == "/" {
			return Hosts{}, fmt.Errorf("the chroot %q is not a ZooKeeper path", "/"+chroot)
		}
	}
	for address := range strings.SplitSeq(list, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + strconv.Itoa(zk.DefaultPort)
		}
		host, port, err := net.SplitHostPort(address)
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || host == "" || host[0] == '-' {
			return Hosts{}, fmt.Errorf("server %d of the list is not a host and a port", len(hosts.Addresses)+1)
		}
		hosts.Addresses = append(hosts.Addresses, address)
	}
	if len(hosts.Addresses) > scenario.MaxServers {
		return Hosts{}, fmt.Errorf("give at most %d servers", scenario.MaxServers)
	}
	return hosts, nil
}
