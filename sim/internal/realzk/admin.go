package realzk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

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
				EndSession(conn)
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

// EndSession closes a connection's session, and waits at most a second. If that fails, the session expires.
func EndSession(conn *zkraw.Conn) {
	if conn.Send(znode.Request{Op: znode.CloseSession}) == nil {
		stop := time.AfterFunc(time.Second, conn.Close)
		defer stop.Stop()
		_, _ = conn.Receive()
	}
	conn.Close()
}

func (a *admin) close() {
	if a.conn != nil {
		EndSession(a.conn)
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
	reply, err := Ask(a.conn, request)
	a.seen = max(a.seen, reply.Zxid)
	if err != nil {
		a.conn.Close()
		a.conn = nil
	}
	return reply, err
}

// Ask makes a call. A reply that says nothing about the tree, such as SessionMoved, is an error.
func Ask(conn *zkraw.Conn, request znode.Request) (znode.Reply, error) {
	reply, err := conn.Do(request)
	if err == nil && !reply.Err.Answered() {
		err = reply.Err.Err()
	}
	return reply, err
}

// create makes a node whose name nobody else uses, so NodeExists means that an earlier try succeeded.
func (a *admin) create(ctx context.Context, path string) error {
	reply, err := a.do(ctx, znode.Request{Op: znode.Create, Path: path, Data: []byte{}})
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

// sentinels is a directory in each run's area, under a name that no lock can use.
const sentinels = "/zookeeper"

// makeArea makes the nodes that a new ensemble has, since Curator reads /zookeeper/config.
func (a *admin) makeArea(ctx context.Context, area string) (err error) {
	for _, node := range []string{"", sentinels, sentinels + "/config", sentinels + "/quota"} {
		if err == nil {
			err = a.create(ctx, area+node)
		}
	}
	return err
}

// newSentinel gives a session a directory of its own with one ephemeral node in
// it. When that node goes, the directory's pzxid is the zxid of the session's end.
func newSentinel(session znode.SessionID) znode.Request {
	dir := sentinels + "/" + session.String()
	return znode.Request{Op: znode.Multi, Ops: []znode.Request{
		{Op: znode.Create, Path: dir}, {Op: znode.Create, Path: dir + "/alive", Flags: zk.FlagEphemeral},
	}}
}

// survey is what zksim's own session has found in a run's area.
type survey struct {
	// ends has a closeSession for each session that has ended. reads has a getChildren for every node, if the whole tree was read.
	ends, reads []*znode.Call
	// began is the cluster's zxid just before the tree was read.
	began znode.Zxid
}

// survey reads the sentinels last, so that any session whose nodes are gone from the tree is among the ends.
func (a *admin) survey(ctx context.Context, area string, living []znode.SessionID, whole bool) (found survey, err error) {
	if whole {
		// A session's own write makes its next reads fresh, which a sync does not guarantee.
		var reply znode.Reply
		if reply, err = a.do(ctx, znode.Request{Op: znode.SetData, Path: area + sentinels, Version: znode.AnyVersion}); err == nil {
			found.began = reply.Zxid
			err = a.walk(ctx, area, "/", &found)
		}
	}
	for i := 0; i < len(living) && err == nil; i++ {
		var reply znode.Reply
		reply, err = a.do(ctx, znode.Request{Op: znode.Exists, Path: fmt.Sprintf("%s%s/%v", area, sentinels, living[i])})
		if err == nil && reply.Err == znode.OK && reply.Node.Stat().NumChildren == 0 {
			end := &znode.Call{Request: znode.Request{Op: znode.CloseSession}, Session: living[i]}
			end.Reply.Zxid = znode.Zxid(reply.Node.Stat().Pzxid)
			found.ends = append(found.ends, end)
		}
	}
	return found, err
}

func (a *admin) walk(ctx context.Context, area, dir string, found *survey) error {
	reply, err := a.do(ctx, znode.Request{Op: znode.GetChildren, Path: path.Join(area, dir)})
	if err != nil {
		return err
	}
	found.reads = append(found.reads, &znode.Call{Request: znode.Request{Op: znode.GetChildren, Path: dir}, Reply: reply})
	if reply.Err != znode.OK {
		return nil
	}
	for _, name := range reply.Node.AppendChildren(nil) {
		if child := path.Join(dir, name); child != sentinels && err == nil {
			err = a.walk(ctx, area, child, found)
		}
	}
	return err
}

func (s *survey) hasEphemeral() bool {
	return slices.ContainsFunc(s.reads, func(c *znode.Call) bool {
		return c.Reply.Node != nil && c.Reply.Node.Stat().EphemeralOwner != 0
	})
}
