// Package zkcall turns requests into go-zookeeper's blocking calls.
package zkcall

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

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

// Perform makes the call.
func (w Caller) Perform(r *znode.Request) Outcome {
	var (
		reply  znode.Reply
		events <-chan zk.Event
		err    error
	)
	switch r.Op {
	case znode.Create:
		reply.Path, err = w.create(r)
	case znode.Delete:
		err = w.Conn.Delete(r.Path, r.Version)
	case znode.SetData:
		var stat *zk.Stat
		if stat, err = w.Conn.Set(r.Path, r.Data, r.Version); err == nil {
			reply.Node = znode.Observed(stat, r.Data, nil)
		}
	case znode.Sync:
		_, err = w.Conn.Sync(r.Path)
	case znode.Multi:
		reply.Results, err = w.multi(r.Ops)
	default:
		reply.Node, events, err = w.read(r)
	}

	var known bool
	reply.Err, known = codeOf(err)
	switch {
	case known:
		return Outcome{Reply: &reply, Events: events}
	case refused(err):
		return Outcome{Refusal: err}
	default:
		return Outcome{Unsent: errors.Is(err, zk.ErrNoServer)}
	}
}

func (w Caller) read(r *znode.Request) (node *znode.Node, events <-chan zk.Event, err error) {
	var (
		stat   *zk.Stat
		data   []byte
		names  []string
		exists = true
	)
	switch {
	case r.Op == znode.Exists && r.Watch:
		exists, stat, events, err = w.Conn.ExistsW(r.Path)
	case r.Op == znode.Exists:
		exists, stat, err = w.Conn.Exists(r.Path)
	case r.Op == znode.GetData && r.Watch:
		data, stat, events, err = w.Conn.GetW(r.Path)
	case r.Op == znode.GetData:
		data, stat, err = w.Conn.Get(r.Path)
	case r.Watch:
		names, stat, events, err = w.Conn.ChildrenW(r.Path)
	default:
		names, stat, err = w.Conn.Children(r.Path)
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

func (w Caller) create(r *znode.Request) (string, error) {
	switch {
	case r.Flags == zk.FlagContainer:
		return w.Conn.CreateContainer(r.Path, r.Data, r.Flags, w.ACL)
	case plainCreate(r):
		return w.Conn.Create(r.Path, r.Data, r.Flags, w.ACL)
	default:
		return "", zk.ErrBadArguments // as the simulated tree answers
	}
}

func plainCreate(r *znode.Request) bool {
	return r.Flags >= zk.FlagPersistent && r.Flags <= zk.FlagEphemeralSequential
}

func (w Caller) multi(ops []znode.Request) ([]znode.Reply, error) {
	requests := make([]any, len(ops))
	for i, op := range ops {
		switch {
		case op.Op == znode.Delete:
			requests[i] = &zk.DeleteRequest{Path: op.Path, Version: op.Version}
		case op.Op == znode.SetData:
			requests[i] = &zk.SetDataRequest{Path: op.Path, Data: op.Data, Version: op.Version}
		case op.Op == znode.Check:
			requests[i] = &zk.CheckVersionRequest{Path: op.Path, Version: op.Version}
		case plainCreate(&op):
			requests[i] = &zk.CreateRequest{Path: op.Path, Data: op.Data, Acl: w.ACL, Flags: op.Flags}
		default:
			return nil, fmt.Errorf("%w: go-zookeeper cannot create with flags %d in a multi", zk.ErrInvalidFlags, op.Flags)
		}
	}
	responses, err := w.Conn.Multi(requests...)
	failure, known := codeOf(err)
	if !known || len(responses) != len(ops) {
		return nil, err
	}
	results := make([]znode.Reply, len(ops))
	for i, response := range responses {
		results[i].Path = response.String
		if response.Error != nil {
			// Every error but the first is this one, for which go-zookeeper has no value.
			results[i].Err, failure = failure, znode.RuntimeInconsistency
		}
	}
	return results, nil
}

// codeOf finds the code of an error that the simulated tree gives too.
func codeOf(err error) (code znode.Code, known bool) {
	for code := znode.OK; code.Answered(); code++ {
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
	// A code that go-zookeeper does not know, such as that of a full quota, is only text.
	var code int
	if _, unparsed := fmt.Sscanf(err.Error(), "unknown error: %d", &code); unparsed == nil {
		const connectionLoss, operationTimeout = -4, -7
		return code != connectionLoss && code != operationTimeout
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}
