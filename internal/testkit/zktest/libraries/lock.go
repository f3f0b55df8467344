package libraries

import (
	"strconv"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Kind is one of a library's locks, with its options.
type Kind struct {
	// Retries is how often Curator tries a call again, after 100 to 500 ms. It starts as
	// the 3 of Curator's documentation, and can be 29 at most. kazoo has no such bound.
	Retries int
	// TrackEnsemble leaves Curator's ensemble tracker on. It would learn real servers' own addresses, and go round a proxy.
	TrackEnsemble bool

	library *library
	name    string
	options []string
}

func newKind(library *library, name string, options ...string) Kind {
	return Kind{Retries: 3, library: library, name: name, options: options}
}

// The kinds that have no options. Curator's readers and writers are the two sides of InterProcessReadWriteLock.
var (
	CuratorMutex          = newKind(curator, "mutex")
	CuratorReader         = newKind(curator, "read")
	CuratorWriter         = newKind(curator, "write")
	CuratorSemaphoreMutex = newKind(curator, "semaphore-mutex")
	KazooReader           = newKind(kazoo, "read")
	KazooWriter           = newKind(kazoo, "write")
)

// CuratorSemaphore is InterProcessSemaphoreV2, taken one lease at a time.
func CuratorSemaphore(leases int) Kind {
	return newKind(curator, "semaphore", strconv.Itoa(leases))
}

// CuratorMultiLock is InterProcessMultiLock over these children of the lock's path, in this order.
func CuratorMultiLock(parts ...string) Kind { return newKind(curator, "multilock", parts...) }

// KazooLock is kazoo's Lock, with these extra_lock_patterns.
func KazooLock(extraPatterns ...string) Kind { return newKind(kazoo, "mutex", extraPatterns...) }

// KazooSemaphore is kazoo's Semaphore.
func KazooSemaphore(leases int) Kind { return newKind(kazoo, "semaphore", strconv.Itoa(leases)) }

// Lock is one contender, with a client and a thread of its own. Its methods may be called from any goroutine.
type Lock struct {
	program      *program
	client, name string
}

// Open connects a new client to servers, which is any connect string, and returns its lock once it has a
// session. The client lasts as long as the test.
func (k Kind) Open(t testing.TB, servers string, session time.Duration, path string) *Lock {
	t.Helper()
	p := k.library.running(t)
	l := &Lock{p, p.newName(), p.newName()}
	if _, err := p.ask("open", l.client, servers, millis(session), strconv.Itoa(k.Retries), strconv.FormatBool(k.TrackEnsemble)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := p.ask("close", l.client); err != nil {
			t.Error(err)
		}
	})
	if _, err := p.ask(append([]string{"lock", l.name, l.client, k.name, path}, k.options...)...); err != nil {
		t.Fatal(err)
	}
	return l
}

// Lock waits for the lock.
func (l *Lock) Lock() error { return l.TryLock(-time.Millisecond) }

// TryLock is the library's timed acquire, and returns recipes.ErrTimeout if the time runs out.
func (l *Lock) TryLock(limit time.Duration) error { return l.do("acquire", l.name, millis(limit)) }

// AlsoRead takes the read side of a CuratorWriter on the same thread, as a downgrade begins, and keeps it.
func (l *Lock) AlsoRead() error { return l.do("acquire-read", l.name) }

// Cancel makes an acquire that has begun return recipes.ErrCancelled. In Java it is an interrupt.
func (l *Lock) Cancel() error { return l.do("cancel", l.name) }

// Unlock releases the lock.
func (l *Lock) Unlock() error { return l.do("release", l.name) }

// Session is the client's session, while it is connected.
func (l *Lock) Session() (znode.SessionID, error) {
	id, err := l.program.ask("session", l.client)
	return znode.SessionID(id), err
}

// SessionsLost counts the times that the library has reported the state LOST.
func (l *Lock) SessionsLost() (int64, error) { return l.program.ask("sessions-lost", l.client) }

func (l *Lock) do(fields ...string) error {
	_, err := l.program.ask(fields...)
	return err
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
