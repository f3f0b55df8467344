package goruntime

import (
	"context"
	"net"
	"runtime"
	"runtime/debug"
	"time"
)

// additions are the methods that added/runtime.go.txt gives to a type of the runtime's.
type additions interface {
	SimStart(idleOnAnyWait bool)
	SimEmptyPools()
	SimRecycles() bool
	SimSkip(nanoseconds int64) bool
	SimNewGroup(seed uint64, owner any) any
	SimJoin(group any)
	SimGroup() any
	SimWakings() (fromOutside, fromOtherGroup int)
	SimBlocked(owner any, visit func(group any, since uint64, onMutex, mayBeOutside, onRealTimer bool, stack []uintptr))
}

var patch, _ = any(new(runtime.Frames)).(additions)

// IsPatched reports whether this process has the patch. Without it, groups have no effect and no goroutines.
func IsPatched() bool { return patch != nil }

// Start gives a patched process over to runs. From then on it has one processor, and its caller must collect the garbage between them.
//
// With idleOnAnyWait, virtual time also passes while a goroutine waits for a mutex, or to receive from a channel that was made outside its bubble.
func Start(idleOnAnyWait bool) {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	LeaveHeadroom()
	patch.SimStart(idleOnAnyWait)
}

// LeaveHeadroom comes after each collection. Only a run that takes gigabytes then brings on another, however much the earlier runs have left behind.
func LeaveHeadroom() {
	const headroom = 2 << 30
	if patch != nil {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		debug.SetMemoryLimit(int64(memory.Sys-memory.HeapReleased) + headroom)
	}
}

// EmptyPools comes between runs. A sync.Pool may have a timer, which cannot leave the bubble that made it.
func EmptyPools() {
	if patch != nil {
		patch.SimEmptyPools()
	}
}

// RecyclesBuffers reports whether go-zookeeper's large buffers are cheap to allocate again after a garbage collection.
func RecyclesBuffers() bool { return patch != nil && patch.SimRecycles() }

// Skip moves the clock of the caller's bubble on, at far less cost than a sleep. It reports
// false, and does nothing, unless the process is patched and no other goroutine would run meanwhile.
func Skip(d time.Duration) bool { return patch != nil && patch.SimSkip(int64(d)) }

// Owner stands for the process that some groups would be in.
type Owner interface {
	// DialContext takes the place of a net.Dialer's.
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// Getpid and Hostname take the place of those of package os.
	Getpid() int
	Hostname() string
	// Died is called on a goroutine that has panicked or, if the value is nil, has called os.Exit. It must not return.
	Died(panicValue any, exitCode int)
	// Spins is called on a goroutine that keeps polling channels, when none has blocked for a long time. It need not return.
	Spins()
}

// Group is goroutines of one bubble that draw from one seed. A goroutine is in the group of the one that started it, or that set its timer.
type Group struct{ inRuntime any }

// NewGroup returns one that has no goroutine yet. The owner may be nil.
func NewGroup(seed uint64, owner Owner) Group {
	if patch == nil {
		return Group{}
	}
	return Group{patch.SimNewGroup(seed, owner)}
}

// Current is the calling goroutine's group.
func Current() Group {
	if patch == nil {
		return Group{}
	}
	return Group{patch.SimGroup()}
}

// Join moves the calling goroutine into the group.
func (g Group) Join() {
	if patch != nil {
		patch.SimJoin(g.inRuntime)
	}
}

// Do calls f as a member of the group.
func (g Group) Do(f func()) {
	defer Current().Join()
	g.Join()
	f()
}

// Goroutine is one that is blocked.
type Goroutine struct {
	Group Group
	// Since is different for each wait, and higher for one that began later.
	Since uint64
	// OnMutex is set if it waits for one, and MayWaitForOutside if what it waits for need not belong to its bubble.
	OnMutex, MayWaitForOutside bool
	// OnRealTimer is set if one of its channels is that of a timer or ticker that was made outside any bubble, and is running.
	OnRealTimer bool
	// Stack is as from runtime.Callers, and is valid only during the visit.
	Stack []uintptr
}

// VisitBlocked visits the blocked goroutines of an owner's groups.
func VisitBlocked(owner Owner, visit func(Goroutine)) {
	if patch != nil {
		patch.SimBlocked(owner, func(group any, since uint64, onMutex, mayBeOutside, onRealTimer bool, stack []uintptr) {
			visit(Goroutine{Group{group}, since, onMutex, mayBeOutside, onRealTimer, stack})
		})
	}
}

// Wakings counts the goroutines in groups that have been woken by a stranger.
type Wakings struct {
	// FromOutside are those woken from outside their bubble, and FromOtherOwner those given a mutex by a group of another owner.
	FromOutside, FromOtherOwner int
}

// WakingsSoFar counts from the start of the process.
func WakingsSoFar() (w Wakings) {
	if patch != nil {
		w.FromOutside, w.FromOtherOwner = patch.SimWakings()
	}
	return w
}
