package recipes

import (
	"time"

	"github.com/go-zookeeper/zk"
)

// Client is a ZooKeeper client, with go-zookeeper's names and error values.
//
// A client's threads run one at a time, and switch only inside a method that
// blocks. A recipe must not use the go statement, channels, package sync, the
// real clock or a source of randomness of its own.
type Client interface {
	// Create takes go-zookeeper's flags, such as zk.FlagEphemeralSequential and
	// zk.FlagContainer, and returns the new node's path.
	Create(path string, data []byte, flags int32) (string, error)
	// Delete and Set take a version of -1 to match any.
	Delete(path string, version int32) error
	Set(path string, data []byte, version int32) (Stat, error)
	// Multi applies all of the operations or none. Its error is that of the one that failed.
	Multi(ops ...Op) ([]OpResult, error)
	Sync(path string) error

	Exists(path string) (bool, Stat, error)
	ExistsW(path string) (bool, Stat, Watch, error)
	Get(path string) ([]byte, Stat, error)
	GetW(path string) ([]byte, Stat, Watch, error)
	// Children returns the names in no useful order, as a real server does.
	Children(path string) ([]string, Stat, error)
	ChildrenW(path string) ([]string, Stat, Watch, error)
	// Survey lists the siblings of the node at path, which need not exist, and returns only
	// the rule's answer. The model checker can then treat all listings with that answer as one.
	Survey(path string, rule Rule) (Answer, error)
	SurveyW(path string, rule Rule) (Answer, Watch, error)

	// Retry runs f under the profile's retry policy, and the calls inside it get
	// one try each. Only the Curator profile retries; it does so for every call.
	Retry(f func() error) error
	// Interruptibly runs f with cancel as Java's thread interrupt: once it fires, each
	// call returns ErrCancelled at once, though a request that was sent may still take effect.
	Interruptibly(cancel Signal, f func() error) error

	// Name is the client's name, such as its host's. It stays the same when the client restarts.
	Name() string
	// SessionID is the current session, or 0 between sessions.
	SessionID() int64
	// State is zk.StateHasSession, zk.StateDisconnected or zk.StateExpired.
	State() zk.State
	// SessionW fires at the next change of State.
	SessionW() Watch

	// Wait blocks until one of the signals has fired, or else limit ends the wait.
	Wait(limit Limit, signals ...Signal) error
	Sleep(d time.Duration)
	After(d time.Duration) Timer
	Now() time.Time
	// Go starts a thread. The signal fires when f has returned.
	Go(f func()) Signal

	// Rand returns a number in [0, n).
	Rand(n int) int
	// Jitter returns a duration in [0, d), for use in a Sleep or After.
	Jitter(d time.Duration) time.Duration
	// GUID returns 32 hexadecimal digits that no other call returns.
	GUID() string

	// Checkpoint promises that the caller has no live local variable but those in
	// live, the lock itself and Acquire's limit. The model checker can then
	// merge the ways of getting here. It counts only directly in Acquire, Release or
	// a function given to Go. It is optional, pays best at the head of a retry
	// loop, and does nothing on other engines.
	Checkpoint(live ...any)
}

// Stat is a node's stat, behind a method. The model checker tells states apart only by what
// a recipe has looked at, so a stat that is never read makes its search no larger.
type Stat interface {
	Read() zk.Stat
	// Version is Read().Version. It costs the model checker far less than a look at the whole stat.
	Version() int32
}

// Rule reduces a listing to the little that a lock needs to know, given the
// names in a directory and the name that was asked about. It may reorder names,
// but must not keep the slice, call the Client, or depend on anything that changes.
type Rule func(names []string, own string) Answer

// Answer is what a Rule found. Each rule fills in the fields that it needs.
type Answer struct {
	// Missing says that the name asked about is not there.
	Missing bool
	// Name is a sibling, such as the one to wait for.
	Name  string
	Count int
}

// Op is one operation of a Multi.
type Op struct {
	Kind    OpKind
	Path    string
	Data    []byte
	Flags   int32 // of an OpCreate
	Version int32 // of the other kinds; -1 matches any
}

// OpKind is the kind of an Op.
type OpKind uint8

// The operations that a Multi takes.
const (
	OpCreate OpKind = iota
	OpDelete
	OpSet
	OpCheck
)

// OpResult is the outcome of one Op.
type OpResult struct {
	Path string // that an OpCreate made
	Err  error
}
