package zkconn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/znode"
)

// wire turns requests into go-zookeeper's blocking calls.
type wire struct {
	conn *zk.Conn
	acl  []zk.ACL
}

// outcome is how a request ended: with a reply, a refusal, or neither, which
// leaves open whether it took effect.
type outcome struct {
	reply *znode.Reply
	// events is the channel of the watch that the request set.
	events  <-chan zk.Event
	refusal error
}

func (w wire) perform(r *znode.Request) outcome {
	var (
		reply  znode.Reply
		events <-chan zk.Event
		err    error
	)
	switch r.Op {
	case znode.Create:
		reply.Path, err = w.create(r)
	case znode.Delete:
		err = w.conn.Delete(r.Path, r.Version)
	case znode.SetData:
		var stat *zk.Stat
		if stat, err = w.conn.Set(r.Path, r.Data, r.Version); err == nil {
			reply.Node = znode.Observed(stat, r.Data, nil)
		}
	case znode.Sync:
		_, err = w.conn.Sync(r.Path)
	case znode.Multi:
		reply.Results, err = w.multi(r.Ops)
	default:
		reply.Node, events, err = w.read(r)
	}

	var known bool
	switch reply.Err, known = codeOf(err); {
	case known:
		return outcome{reply: &reply, events: events}
	case refused(err):
		return outcome{refusal: err}
	default:
		return outcome{}
	}
}

func (w wire) read(r *znode.Request) (node *znode.Node, events <-chan zk.Event, err error) {
	var (
		stat   *zk.Stat
		data   []byte
		names  []string
		exists = true
	)
	switch {
	case r.Op == znode.Exists && r.Watch:
		exists, stat, events, err = w.conn.ExistsW(r.Path)
	case r.Op == znode.Exists:
		exists, stat, err = w.conn.Exists(r.Path)
	case r.Op == znode.GetData && r.Watch:
		data, stat, events, err = w.conn.GetW(r.Path)
	case r.Op == znode.GetData:
		data, stat, err = w.conn.Get(r.Path)
	case r.Watch:
		names, stat, events, err = w.conn.ChildrenW(r.Path)
	default:
		names, stat, err = w.conn.Children(r.Path)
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

func (w wire) create(r *znode.Request) (string, error) {
	switch {
	case r.Flags == zk.FlagContainer:
		return w.conn.CreateContainer(r.Path, r.Data, r.Flags, w.acl)
	case plainCreate(r):
		return w.conn.Create(r.Path, r.Data, r.Flags, w.acl)
	default:
		return "", zk.ErrBadArguments // as the simulated tree answers
	}
}

func plainCreate(r *znode.Request) bool {
	return r.Flags >= zk.FlagPersistent && r.Flags <= zk.FlagEphemeralSequential
}

func (w wire) multi(ops []znode.Request) ([]znode.Reply, error) {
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
			requests[i] = &zk.CreateRequest{Path: op.Path, Data: op.Data, Acl: w.acl, Flags: op.Flags}
		default:
			return nil, fmt.Errorf("%w: go-zookeeper cannot create with flags %d in a multi", zk.ErrInvalidFlags, op.Flags)
		}
	}
	responses, err := w.conn.Multi(requests...)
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
