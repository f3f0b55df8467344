// Package protocol has ZooKeeper's requests, error codes and watch events, as the steps of a run record them.
package protocol

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-zookeeper/zk"
)

// Zxid orders transactions: the leader's epoch above a 32-bit counter.
type Zxid int64

// Epoch is the epoch of the leader that gave out z.
func (z Zxid) Epoch() uint32 { return uint32(z >> 32) }

func (z Zxid) String() string { return fmt.Sprintf("%d:%d", z.Epoch(), uint32(z)) }

// SessionID names a session. Zero is no session.
type SessionID int64

func (s SessionID) String() string {
	return string(strconv.AppendUint(append(make([]byte, 0, 18), "0x"...), uint64(s), 16))
}

// MarshalText writes hexadecimal, since a session id is too large for a JSON number.
func (s SessionID) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *SessionID) UnmarshalText(text []byte) error {
	id, err := strconv.ParseUint(string(text), 0, 64)
	if err != nil {
		return fmt.Errorf("%q is not a session id", text)
	}
	*s = SessionID(id)
	return nil
}

// Request is one operation and its arguments.
type Request struct {
	Op      Op         `json:"op"`
	Watch   bool       `json:"watch,omitempty"`
	Flags   int32      `json:"flags,omitempty"` // a create mode, as go-zookeeper numbers them
	Version int32      `json:"version,omitempty"`
	Path    string     `json:"path,omitempty"`
	Data    []byte     `json:"data,omitempty"`
	Ops     []Request  `json:"ops,omitempty"`     // of a Multi
	Watches *WatchList `json:"watches,omitempty"` // of a SetWatches
	// Terms are nil for a create that asks for the open ACL and no TTL. They are never saved, since an ACL may have the hash of a password.
	Terms *Terms `json:"-"`
}

// Terms are who may use a node, and how long it may go unchanged.
type Terms struct {
	ACL []zk.ACL
	// TTL is in milliseconds.
	TTL int64
}

const longestTTL = 1<<40 - 1

// HasTTL reports whether a create's mode is one whose node is removed when it has long gone unchanged.
func (r *Request) HasTTL() bool {
	return r.Flags == zk.FlagTTL || r.Flags == zk.FlagPersistentSequentialWithTTL
}

// KnownMode reports whether a create's flags name a mode, and it has a TTL just if that mode needs one.
func (r *Request) KnownMode() bool {
	if r.HasTTL() {
		return r.Terms != nil && r.Terms.TTL > 0 && r.Terms.TTL <= longestTTL
	}
	return r.Flags >= 0 && r.Flags <= zk.FlagContainer && (r.Terms == nil || r.Terms.TTL <= 0)
}

// Sequential reports whether a create appends the parent's counter to the name.
func (r *Request) Sequential() bool {
	return r.Flags == zk.FlagSequence || r.Flags == zk.FlagEphemeralSequential || r.Flags == zk.FlagPersistentSequentialWithTTL
}

// Ephemeral reports whether a create ties the node to the session.
func (r *Request) Ephemeral() bool {
	return r.Flags == zk.FlagEphemeral || r.Flags == zk.FlagEphemeralSequential
}

// Unguarded is the write in a multi that only checks a version and then makes that write. Of any other request, it is the request.
func (r *Request) Unguarded() *Request {
	if len(r.Ops) == 2 && r.Ops[0].Op == Check && r.Ops[1].Op != Check {
		return &r.Ops[1]
	}
	return r
}

// Equal reports whether two calls of a recipe ask for the same thing.
func (r *Request) Equal(other *Request) bool {
	same := r.Op == other.Op && r.Watch == other.Watch && r.Flags == other.Flags && r.Version == other.Version &&
		r.Path == other.Path && bytes.Equal(r.Data, other.Data) && len(r.Ops) == len(other.Ops)
	for i := 0; same && i < len(r.Ops); i++ {
		same = r.Ops[i].Equal(&other.Ops[i])
	}
	return same
}

func (r *Request) String() string {
	text := r.Op.String()
	if r.Path != "" {
		text += " " + r.Path
	}
	if r.Watch {
		text += " +watch"
	}
	for i := range r.Ops {
		text += " [" + r.Ops[i].String() + "]"
	}
	return text
}
