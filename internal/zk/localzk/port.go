package localzk

import (
	"io"
	"net"
	"strconv"
)

// port is a loopback port that is set aside for a server.
type port struct {
	number int
	// claim, where the system allows one, keeps the port from being handed to anyone else while
	// the server is not listening on it.
	claim io.Closer
}

func (p port) address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.number)) }

func (p port) release() {
	if p.claim != nil {
		shut(p.claim)
	}
}

func listen() (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }
