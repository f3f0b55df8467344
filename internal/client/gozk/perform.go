package gozk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Caller is a connection, and the ACL for the nodes that it creates.
type Caller struct {
	Conn *zk.Conn
	ACL  []zk.ACL
}

// Outcome is how a request ended: with a reply, a refusal, or neither, which
// leaves open whether it took effect.
type Outcome struct {
	Reply *znode.Reply
	// Events is the channel of the watch that the request set.
	Events  <-chan zk.Event
	Refusal error
	// Unsent is set if go-zookeeper found no server to send the request to.
	Unsent bool
}

// Notification is the input for one of go-zookeeper's watch events.
func Notification(event zk.Event) client.Input {
	return client.Input{Kind: client.Notified, Event: znode.Event{Type: znode.EventType(event.Type), Path: event.Path}}
}

// Perform makes a request through go-zookeeper's blocking method for it.
func (c Caller) Perform(r *znode.Request) Outcome {
	var (
		reply  znode.Reply
		events <-chan zk.Event
		err    error
	)
	switch r.Op {
	case znode.Create:
		reply.Path, err = c.create(r)
	case znode.Delete:
		err = c.Conn.Delete(r.Path, r.Version)
	case znode.SetData:
		var stat *zk.Stat
		if stat, err = c.Conn.Set(r.Path, r.Data, r.Version); err == nil {
			reply.Node = znode.Observed(stat, r.Data, nil)
		}
	case znode.Sync:
		_, err = c.Conn.Sync(r.Path)
	case znode.Multi:
		reply.Results, err = c.multi(r.Ops)
	case znode.Exists, znode.GetData, znode.GetChildren:
		reply.Node, events, err = c.read(r)
	default:
		err = fmt.Errorf("%w: go-zookeeper has no call for %v", zk.ErrAPIError, r.Op)
	}

	var known bool
	reply.Err, known = codeOf(err)
	switch {
	case known:
		return Outcome{Reply: &reply, Events: events}
	case refused(err):
		return Outcome{Refusal: named(err)}
	default:
		return Outcome{Unsent: errors.Is(err, zk.ErrNoServer)}
	}
}

func (c Caller) read(r *znode.Request) (node *znode.Node, events <-chan zk.Event, err error) {
	var (
		stat   *zk.Stat
		data   []byte
		names  []string
		exists = true
	)
	switch {
	case r.Op == znode.Exists && r.Watch:
		exists, stat, events, err = c.Conn.ExistsW(r.Path)
	case r.Op == znode.Exists:
		exists, stat, err = c.Conn.Exists(r.Path)
	case r.Op == znode.GetData && r.Watch:
		data, stat, events, err = c.Conn.GetW(r.Path)
	case r.Op == znode.GetData:
		data, stat, err = c.Conn.Get(r.Path)
	case r.Watch:
		names, stat, events, err = c.Conn.ChildrenW(r.Path)
	default:
		names, stat, err = c.Conn.Children(r.Path)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case !exists:
		return nil, events, zk.ErrNoNode
	default:
		return znode.Observed(stat, data, names), events, nil
	}
}

func (c Caller) create(r *znode.Request) (string, error) {
	switch {
	case r.Flags == zk.FlagContainer:
		return c.Conn.CreateContainer(r.Path, r.Data, r.Flags, c.ACL)
	case plainCreate(r):
		return c.Conn.Create(r.Path, r.Data, r.Flags, c.ACL)
	default:
		return "", zk.ErrBadArguments // as the simulated tree answers
	}
}

func plainCreate(r *znode.Request) bool {
	return r.Flags >= zk.FlagPersistent && r.Flags <= zk.FlagEphemeralSequential
}

func (c Caller) multi(ops []znode.Request) ([]znode.Reply, error) {
	requests := make([]any, len(ops))
	for i, op := range ops {
		switch {
		case op.Op == znode.Delete:
			requests[i] = &zk.DeleteRequest{Path: op.Path, Version: op.Version}
		case op.Op == znode.SetData:
			requests[i] = &zk.SetDataRequest{Path: op.Path, Data: op.Data, Version: op.Version}
		case op.Op == znode.Check:
			requests[i] = &zk.CheckVersionRequest{Path: op.Path, Version: op.Version}
		case op.Op == znode.Create && plainCreate(&op):
			requests[i] = &zk.CreateRequest{Path: op.Path, Data: op.Data, Acl: c.ACL, Flags: op.Flags}
		default:
			return nil, fmt.Errorf("%w: go-zookeeper cannot create with flags %d in a multi", zk.ErrInvalidFlags, op.Flags)
		}
	}
	responses, err := c.Conn.Multi(requests...)
	failure, known := codeOf(err)
	if !known || len(responses) != len(ops) {
		return nil, err
	}
	results := make([]znode.Reply, len(ops))
	for i, response := range responses {
		results[i].Path = response.String
		if response.Error != nil {
			// Every error after the first is RuntimeInconsistency, for which go-zookeeper has no value.
			results[i].Err, failure = failure, znode.RuntimeInconsistency
		}
	}
	return results, nil
}

// codeOf finds the code of an error that the simulated tree gives too.
func codeOf(err error) (code znode.Code, known bool) {
	for code := znode.OK; code.Answered() && !code.IsRefusal(); code++ {
		if errors.Is(err, code.Err()) {
			return code, true
		}
	}
	return znode.ConnectionLoss, false
}

var refusals = []error{
	zk.ErrNoAuth, zk.ErrAuthFailed, zk.ErrInvalidACL, zk.ErrInvalidFlags, zk.ErrInvalidPath,
	zk.ErrAPIError, zk.ErrShortBuffer,
}

// refused reports whether err says that a request had no effect. The other
// errors cannot be listed, since a failed write returns the socket's own.
func refused(err error) bool {
	if status, ok := statusOf(err); ok {
		const connectionLoss, operationTimeout = -4, -7
		return status != connectionLoss && status != operationTimeout
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// statusOf finds a code that go-zookeeper does not know, such as that of a full quota, and gives only as text.
func statusOf(err error) (status jute.Status, ok bool) {
	_, unparsed := fmt.Sscanf(err.Error(), "unknown error: %d", &status)
	return status, unparsed == nil
}

// named adds ZooKeeper's name for such a code, as a jute.Status.
func named(err error) error {
	if status, ok := statusOf(err); ok {
		return fmt.Errorf("%w (%w)", err, status)
	}
	return err
}
