package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/realzk"
)

// Tick suits a local ensemble: it keeps sessions, and so faults, short.
const Tick = 200 * time.Millisecond

// Cluster is real servers, and a root on them that nothing else uses. It serves
// one run or replay at a time.
type Cluster struct{ servers *realzk.Cluster }

// Local starts an ensemble on loopback.
func Local(ctx context.Context, servers int, timing scenario.Timing) (*Cluster, error) {
	return LocalWithObservers(ctx, servers, 0, timing)
}

// LocalWithObservers is [Local] with so many more servers that do not vote.
func LocalWithObservers(ctx context.Context, servers, observers int, timing scenario.Timing) (*Cluster, error) {
	return newCluster(realzk.Local(ctx, servers, observers, timing))
}

// Connect uses a cluster that is already running. The login is a digest's "user:password", or empty.
func Connect(ctx context.Context, hosts Hosts, login string) (*Cluster, error) {
	return newCluster(realzk.Connect(ctx, hosts.Addresses, hosts.Chroot, login))
}

func newCluster(servers *realzk.Cluster, err error) (*Cluster, error) {
	if err != nil {
		return nil, err
	}
	return &Cluster{servers}, nil
}

// Size is the number of servers that clients can connect to.
func (c *Cluster) Size() int { return c.servers.Size() }

// Close stops a local ensemble, and removes the root from any other.
func (c *Cluster) Close() error { return c.servers.Close() }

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
