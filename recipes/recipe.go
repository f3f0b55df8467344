package recipes

import "github.com/zksim/zksim/faults"

// Lock is one thread's handle on a lock. It is used again and again.
type Lock interface {
	// Acquire returns nil once the lock is held. It is given a deadline only if
	// the recipe is Timed, and a cancel signal only if it is Cancellable.
	Acquire(Limit) error
	Release() error
}

// Losable is a Lock that tells its holder when to stop relying on it.
type Losable interface {
	// Lost is the signal for the current hold.
	Lost() Signal
}

// Fencing is a Lock that gives each hold a token greater than all before it.
type Fencing interface {
	Token() int64
}

// ReadWrite is a Lock that is the write side of a read-write lock.
type ReadWrite interface {
	// Reader returns the read side.
	Reader() Lock
}

// Profile is the client library that a recipe runs on. They differ in what they
// do when a connection or a session ends, and so in the bugs that they allow.
type Profile string

// The profiles.
const (
	// Java is ZooKeeper's own client, whose handle is dead once its session expires.
	Java Profile = "java"
	// Curator retries calls, and replaces a session that has been out of reach too long.
	Curator Profile = "curator"
	// Go is go-zookeeper, which opens a new session by itself and sends queued calls on it.
	Go Profile = "go"
	// Kazoo opens a new session by itself, and drops its watches with each connection.
	Kazoo Profile = "kazoo"
)

// Recipe is a lock, and what it promises. The promises decide what workloads
// ask of it and which properties apply.
type Recipe struct {
	Name    string
	Summary string
	Profile Profile
	// New builds a handle on the lock at path. The client is connected. When a
	// Java client dies, New is called again with another.
	New func(c Client, path string) (Lock, error)

	// Reentrant lets a holder acquire again, and release as many times.
	Reentrant bool
	// Timed and Cancellable say which fields of a Limit the lock honours.
	Timed, Cancellable bool
	// NoOverruns promises that an acquire returns at its limit even while the servers are out of reach.
	NoOverruns bool
	// Fair promises first come, first served.
	Fair bool
	// NoHerd promises that a release wakes at most one exclusive waiter.
	NoHerd bool
	// Downgrades lets the writer of a ReadWrite lock take the read side too.
	Downgrades bool
	// Permits, when above 1, makes the lock a semaphore.
	Permits int
	// Parts names the locks below path that one Acquire takes together, if there are several.
	Parts []string

	// Workload and Faults, when set, are the defaults of scenarios for this recipe.
	Workload string
	Faults   faults.Set
}
