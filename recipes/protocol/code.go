package protocol

import (
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/names"
)

// Code is the outcome of a request.
type Code uint8

// The outcomes. Those from ConnectionLoss onwards say nothing about the tree.
const (
	OK Code = iota
	NoNode
	NodeExists
	BadVersion
	NotEmpty
	NoChildrenForEphemerals
	BadArguments
	RuntimeInconsistency
	NoWatcher
	NoAuth
	InvalidACL
	Unimplemented
	ConnectionLoss
	NoServer
	SessionExpired
	SessionMoved
	// SocketError is no code of ZooKeeper's. It is the error of a write to a socket that has been reset, which go-zookeeper returns as it is.
	SocketError
)

var codeNames = []string{
	"OK", "NoNode", "NodeExists", "BadVersion", "NotEmpty", "NoChildrenForEphemerals",
	"BadArguments", "RuntimeInconsistency", "NoWatcher", "NoAuth", "InvalidACL", "Unimplemented", "ConnectionLoss", "NoServer",
	"SessionExpired", "SessionMoved", "SocketError",
}

var codeErrors = []error{
	nil, zk.ErrNoNode, zk.ErrNodeExists, zk.ErrBadVersion, zk.ErrNotEmpty,
	zk.ErrNoChildrenForEphemerals, zk.ErrBadArguments, zk.ErrUnknown, errors.New("zk: no such watch"),
	zk.ErrNoAuth, zk.ErrInvalidACL, errors.New("zk: unimplemented"),
	zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrSessionExpired, zk.ErrSessionMoved,
	&net.OpError{Op: "write", Net: "tcp", Err: os.NewSyscallError("write", syscall.EPIPE)},
}

func (c Code) String() string { return codeNames[c] }

// MarshalText gives the outcome's name in ZooKeeper's Java API.
func (c Code) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (c *Code) UnmarshalText(text []byte) error { return names.Parse(c, "error", text, codeNames) }

// Err is go-zookeeper's error value for c, and nil for OK.
func (c Code) Err() error { return codeErrors[c] }

// Answered reports whether a server judged the request against its tree.
func (c Code) Answered() bool { return c < ConnectionLoss }

// IsRefusal reports whether the answer is due to an ACL or to the servers' settings. A recipe meets none on the simulated servers.
func (c Code) IsRefusal() bool { return NoAuth <= c && c <= Unimplemented }
