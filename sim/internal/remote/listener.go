package remote

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// Listener turns the TCP connections to a port of 127.0.0.1 into Sockets.
type Listener struct {
	address *net.TCPAddr
	post    func(func())
	accept  func(Socket) (packet func(body []byte))
	word    func(string) string

	// port is nil while the listener is suspended.
	port    *net.TCPListener
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Listen listens on a port, or on any free one if that is 0. All three callbacks
// run on the loop, by way of post.
//
// accept is given each connection once its first packet has come. The function
// that it returns gets the body of each packet, and nil at the end of the stream.
// word, which may be nil, answers a four-letter command.
func Listen(port int, post func(func()), accept func(Socket) (packet func(body []byte)), word func(string) string) (*Listener, error) {
	l := &Listener{address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}, post: post, accept: accept, word: word}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	if err := l.Resume(); err != nil {
		l.cancel()
		return nil, err
	}
	l.address = l.port.Addr().(*net.TCPAddr)
	return l, nil
}

// Address is the host and port.
func (l *Listener) Address() string { return l.address.String() }

// Suspend has the system refuse new connections, as it does for a dead process.
// Suspend, Resume and Close must not run at the same time.
func (l *Listener) Suspend() {
	if l.port != nil {
		_ = l.port.Close() // nothing is written to it
		l.port = nil
	}
}

// Resume listens on the same port again.
func (l *Listener) Resume() error {
	if l.port != nil {
		return nil
	}
	port, err := net.ListenTCP("tcp4", l.address)
	if err == nil {
		l.port = port
		l.workers.Go(func() { l.admit(port) })
	}
	return err
}

// Close drops every connection, and waits for their goroutines. The loop need not be running.
func (l *Listener) Close() {
	l.Suspend()
	l.cancel()
	l.workers.Wait()
}

func (l *Listener) admit(port *net.TCPListener) {
	for {
		switch conn, err := port.AcceptTCP(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as too many open files, which passes
			time.Sleep(10 * time.Millisecond)
		default:
			l.workers.Go(func() { serveTCP(l, conn) })
		}
	}
}
