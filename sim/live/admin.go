package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
)

const (
	// reachLimit is how long a server may take over a handshake.
	reachLimit = 5 * time.Second
	// outageLimit is how long a cluster may stay out of reach when no fault explains it.
	outageLimit = 30 * time.Second
)

// admin is zksim's own session, which no fault affects. It is for one goroutine at a time.
type admin struct {
	addresses []string
	dialer    zkraw.Dialer
	// patience is how long a call is tried for.
	patience time.Duration
	// conn is nil until it is needed, and seen keeps the next one from reading backwards.
	conn *zkraw.Conn
	seen znode.Zxid
}

func (a *admin) connect(ctx context.Context) (err error) {
	a.conn, err = a.dialAny(ctx, time.Minute)
	return err
}

// dialAny opens a session with that timeout on the first server that answers, so that a silent one costs little.
func (a *admin) dialAny(ctx context.Context, timeout time.Duration) (*zkraw.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	const headStart = 100 * time.Millisecond
	conns, failures, hello := make(chan *zkraw.Conn), make(chan error, len(a.addresses)), jute.Hello{Seen: a.seen, Timeout: timeout}
	for i, address := range a.addresses {
		dial := time.AfterFunc(time.Duration(i)*headStart, func() {
			conn, err := a.dialer.Dial(ctx, address, hello)
			if errors.Is(err, io.EOF) {
				err = errors.New("it closes the connection, which a server does when it is not part of a quorum or expects TLS")
			}
			if err != nil {
				failures <- fmt.Errorf("%s: %w", address, err)
				return
			}
			select {
			case conns <- conn:
			case <-ctx.Done():
				failures <- ctx.Err()
				endSession(conn)
			}
		})
		defer dial.Stop()
	}
	var all []error
	for range a.addresses {
		select {
		case conn := <-conns:
			return conn, nil
		case err := <-failures:
			all = append(all, err)
		}
	}
	return nil, fmt.Errorf("cannot reach the cluster: %w", errors.Join(all...))
}

// endSession closes a connection's session, and waits at most a second. If that fails, the session expires.
func endSession(conn *zkraw.Conn) {
	if conn.Send(znode.Request{Op: znode.CloseSession}) == nil {
		stop := time.AfterFunc(time.Second, conn.Close)
		defer stop.Stop()
		_, _ = conn.Receive()
	}
	conn.Close()
}

func (a *admin) close() {
	if a.conn != nil {
		endSession(a.conn)
		a.conn = nil
	}
}

// do makes a call until a server answers it, so it may take effect twice.
func (a *admin) do(ctx context.Context, request znode.Request) (reply znode.Reply, err error) {
	for deadline := time.Now().Add(a.patience); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		reply, err = a.try(ctx, request)
		if _, refused := errors.AsType[jute.Status](err); err == nil || refused || time.Now().After(deadline) {
			return reply, err
		}
	}
	return reply, ctx.Err()
}

func (a *admin) try(ctx context.Context, request znode.Request) (znode.Reply, error) {
	if a.conn == nil {
		if err := a.connect(ctx); err != nil {
			return znode.Reply{}, err
		}
	}
	stop := context.AfterFunc(ctx, a.conn.Close)
	defer stop()
	reply, err := ask(a.conn, request)
	a.seen = max(a.seen, reply.Zxid)
	if err != nil {
		a.conn.Close()
		a.conn = nil
	}
	return reply, err
}

// ask makes a call. A reply that says nothing about the tree, such as SessionMoved, is an error.
func ask(conn *zkraw.Conn, request znode.Request) (znode.Reply, error) {
	reply, err := conn.Do(request)
	if err == nil && !reply.Err.Answered() {
		err = reply.Err.Err()
	}
	return reply, err
}

// create makes a node whose name nobody else uses, so NodeExists means that an earlier try succeeded.
func (a *admin) create(ctx context.Context, path string) error {
	reply, err := a.do(ctx, znode.Request{Op: znode.Create, Path: path})
	if err == nil && reply.Err != znode.NodeExists {
		err = reply.Err.Err()
	}
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", path, err)
	}
	return nil
}

// remove deletes a node and all below it.
func (a *admin) remove(ctx context.Context, path string) error {
	for {
		reply, err := a.do(ctx, znode.Request{Op: znode.Delete, Path: path, Version: znode.AnyVersion})
		if err != nil || reply.Err != znode.NotEmpty {
			return err
		}
		if reply, err = a.do(ctx, znode.Request{Op: znode.GetChildren, Path: path}); err != nil || reply.Err != znode.OK {
			return err
		}
		for _, name := range reply.Node.AppendChildren(nil) {
			if err := a.remove(ctx, path+"/"+name); err != nil {
				return err
			}
		}
	}
}
