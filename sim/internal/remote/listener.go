package remote

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Listener turns the TCP connections to a port of 127.0.0.1 into Sockets.
type Listener struct {
	address *net.TCPAddr
	// port is nil while the listener is suspended.
	port    *net.TCPListener
	owner   atomic.Pointer[owner]
	workers sync.WaitGroup
}

// owner is who gets a listener's connections. They are dropped when its context ends.
type owner struct {
	post   func(func())
	accept func(Socket) (packet func(body []byte))
	word   func(string) string
	ctx    context.Context
	cancel context.CancelFunc
}

// Listen listens on a port, or on any free one if that is 0. All three callbacks
// run on the loop, by way of post.
//
// accept is given each connection once its first packet has come. The function
// that it returns gets the body of each packet, and nil at the end of the stream.
// word answers a four-letter command.
func Listen(port int, post func(func()), accept func(Socket) (packet func(body []byte)), word func(string) string) (*Listener, error) {
	l := &Listener{address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}}
	l.HandOver(post, accept, word)
	if err := l.Resume(); err != nil {
		l.Release()
		return nil, err
	}
	l.address = l.port.Addr().(*net.TCPAddr)
	return l, nil
}

// HandOver gives a listener that has been released other callbacks. That is far cheaper than a new port, once thousands have been used.
func (l *Listener) HandOver(post func(func()), accept func(Socket) (packet func(body []byte)), word func(string) string) {
	o := &owner{post: post, accept: accept, word: word}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	l.owner.Store(o)
}

// Release drops every connection, and those that come later, but keeps the port.
func (l *Listener) Release() { l.owner.Load().cancel() }

// Address is the host and port.
func (l *Listener) Address() string { return l.address.String() }

// Port is the number in its address.
func (l *Listener) Port() int { return l.address.Port }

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
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", l.address.String())
	if port, listens := listener.(*net.TCPListener); listens {
		l.port = port
		l.workers.Go(func() { l.admit(port) })
	}
	return err
}

// Close drops every connection, and waits for their goroutines. The loop need not be running.
func (l *Listener) Close() {
	l.Suspend()
	l.Release()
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
			l.workers.Go(func() { serveTCP(l.owner.Load(), &l.workers, conn) })
		}
	}
}
