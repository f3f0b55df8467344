package simtest

import (
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim/internal/unmodified"
)

// CheckConn ends the test as failed if a lock on go-zookeeper breaks a property, or if the search is inconclusive.
// In each run every client gets a connection of its own, which may have no session yet, and build makes its Locker. It may block.
// Each distinct failure is shrunk, told as a story, and saved under testdata/zksim, from where it is played first the next time.
//
// The runs are in virtual time, in child processes. Each of those runs the test again up to this call, so what
// build does to the test's variables is not seen after it. [InProcess] does without them.
func CheckConn(t *testing.T, build func(conn *zk.Conn, events <-chan zk.Event) Locker, opts ...Option) {
	t.Helper()
	check(t, opts, lock(func(e unmodified.Endpoint) (Locker, func(), error) {
		conn, events := e.Connect()
		return build(conn, events), conn.Close, nil
	}))
}

// Network is how one client of [CheckDialer] reaches the simulated servers.
type Network struct {
	// Name is the client's, as a host name would be. It stays the same when the client restarts.
	Name string
	// Servers are their addresses. Dial reaches them and so, unless the check is [InProcess], does any net.Dialer.
	Servers []string
	// SessionTimeout is the one to ask for, since each seed has its own. Another will do.
	SessionTimeout time.Duration
	Dial           func(network, address string, timeout time.Duration) (net.Conn, error)
	// Connect makes the connection that [CheckConn] would give.
	Connect func() (*zk.Conn, <-chan zk.Event)
}

// CheckDialer is [CheckConn] for any client library, and for a lock that needs its name or its
// session timeout. The Locker's Close should close its connection.
func CheckDialer(t *testing.T, build func(Network) (Locker, error), opts ...Option) {
	t.Helper()
	check(t, opts, lock(func(e unmodified.Endpoint) (Locker, func(), error) {
		locker, err := build(networkOf(e))
		return locker, nil, err
	}))
}

func networkOf(e unmodified.Endpoint) Network {
	return Network{e.Name, e.Servers, e.SessionTimeout, e.Dial, e.Connect}
}

// CheckServers is [CheckDialer] for code that needs only the addresses.
func CheckServers(t testing.TB, build func(servers []string) (Locker, error), opts ...Option) {
	t.Helper()
	check(t, opts, lock(func(e unmodified.Endpoint) (Locker, func(), error) {
		locker, err := build(e.Servers)
		return locker, nil, err
	}).byAddresses())
}

// lock takes a function that makes a client's Locker, and may add a function that closes its connection.
func lock(build func(unmodified.Endpoint) (Locker, func(), error)) subject {
	return subject{build: func(s *setup, e unmodified.Endpoint) (unmodified.Built, error) { return s.assemble(build(e)) }}
}
