package unmodified

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/goruntime"
)

// go-zookeeper and its forks queue each request for a goroutine that writes it, so the wire does not say who has made it. But the caller blocks
// at once, and the queue keeps its order: a request is that of the goroutine which has been waiting longest, and whose request has not been seen.

// caller is who has made a request. It is zero if that is not known.
type caller struct {
	xid    int32
	thread *thread
	// place is the file and line, and is empty unless the run is to be shown.
	place string
	// inBackground is set if it is not the goroutine that the workload has called, and onMutex has the threads of which that goroutine waited for one.
	inBackground bool
	onMutex      []*thread
}

// methods has those of a Conn that make each kind of request.
var methods = map[znode.Op][]string{
	znode.Create: {"Create", "CreateContainer", "CreateTTL"}, znode.Delete: {"Delete"}, znode.SetData: {"Set"}, znode.Multi: {"Multi"},
	znode.Exists: {"Exists", "ExistsW"}, znode.GetData: {"Get", "GetW"}, znode.GetChildren: {"Children", "ChildrenW"}, znode.Sync: {"Sync"},
	znode.GetACL: {"GetACL"}, znode.SetACL: {"SetACL"}, znode.AddWatch: {"AddWatch", "AddPersistentWatch"}, znode.MultiRead: {"MultiRead"},
}

// callerOf runs on the goroutine that is writing a packet.
func (c *goClient) callerOf(body []byte) caller {
	if c.run.unsent == nil && len(c.threads) == 1 || !goruntime.IsPatched() || body == nil {
		return caller{}
	}
	return c.traceCaller(body)
}

func (c *goClient) traceCaller(body []byte) (from caller) {
	var request jute.Request
	if request.Decode(body) != nil || methods[request.Op] == nil {
		return from
	}
	writer, shared := goruntime.Current(), len(c.conn.events) > 0 || c.run.check.SharedLock
	aside(func() {
		tracing.Lock()
		defer tracing.Unlock()
		var oldest uint64
		goruntime.VisitBlocked(c, func(g goruntime.Goroutine) {
			site := siteOfStack(g.Stack)
			if site.inCall && g.OnMutex {
				from.onMutex = append(from.onMutex, c.threadIn(g.Group))
			}
			isOldest := !c.traced[g.Since] && (oldest == 0 || g.Since < oldest)
			if isOldest && (shared || g.Group == writer) && slices.Contains(methods[request.Op], site.method) {
				oldest, from = g.Since, caller{request.Xid, c.threadIn(g.Group), site.place, !site.inCall, from.onMutex}
			}
		})
		if c.traced == nil {
			c.traced = map[uint64]bool{}
		}
		c.traced[oldest] = true
	})
	if c.run.unsent == nil {
		from.place = ""
	}
	return from
}

func (c *goClient) threadIn(group goruntime.Group) *thread {
	return c.threads[slices.IndexFunc(c.threads, func(t *thread) bool { return t.group == group })]
}

// acquireBehind is the ID of the acquire that a request counts for, or 0.
func (c *goClient) acquireBehind(from caller) int {
	t := from.thread
	if len(c.threads) == 1 {
		t = c.threads[0]
	} else if t == nil {
		return 0
	}
	// A goroutine of a shared lock may work for any thread that has got past the lock's own mutex, whichever has started it.
	isServed := func(t *thread) bool { return t.busy && !slices.Contains(from.onMutex, t) }
	if c.run.check.SharedLock && from.inBackground && !isServed(t) {
		if i := slices.IndexFunc(c.threads, isServed); i >= 0 {
			t = c.threads[i]
		}
	}
	if open := t.owner.Open(); open != nil {
		return open.ID
	}
	return t.lastAcquire
}

// callSite is where a goroutine is blocked.
type callSite struct {
	// method is the Conn's, if the goroutine waits for a reply.
	method string
	// place is the innermost line of the lock's own code, or empty if it has none. inCall is set if the workload has called that code.
	place  string
	inCall bool
}

var (
	// tracing guards callSites, and the traced of every client.
	tracing sync.Mutex
	// callSites remembers the site of each stack, since looking up its functions is slow.
	callSites = map[stackKey]callSite{}
)

type stackKey [24]uintptr

func siteOfStack(stack []uintptr) callSite {
	var key stackKey
	copy(key[:], stack)
	site, known := callSites[key]
	if !known {
		site = siteOf(client.FramesAt(stack))
		callSites[key] = site
	}
	return site
}

const connMethod = ".(*Conn)."

var workFunction = client.FrameOf((*thread).work).Function

func siteOf(frames []client.Frame) (site callSite) {
	if i := slices.IndexFunc(frames, func(f client.Frame) bool { return strings.HasSuffix(f.Function, connMethod+"request") }); i >= 0 && i+1 < len(frames) {
		_, site.method, _ = strings.Cut(frames[i+1].Function, connMethod)
	}
	site.inCall = slices.ContainsFunc(frames, func(f client.Frame) bool { return f.Function == workFunction })
	isLibrary := func(f client.Frame) bool {
		return strings.Contains(f.Function, connMethod) || f.Package() == "io" || strings.Contains(f.Function, "zk.Connect.")
	}
	// If the write of a login fails after a reconnection, go-zookeeper answers that request twice, and blocks for ever in the second.
	stuck := slices.IndexFunc(frames, func(f client.Frame) bool { return strings.HasSuffix(f.Function, connMethod+"flushRequests") })
	if own := client.InRecipe(slices.DeleteFunc(slices.Clone(frames), isLibrary)); len(own) > 0 {
		site.place = fmt.Sprintf("%s:%d", path.Base(own[0].File), own[0].Line)
	} else if stuck >= 0 {
		site.place = fmt.Sprintf("%s:%d (a deadlock in go-zookeeper itself)", path.Base(frames[stuck].File), frames[stuck].Line)
	}
	return site
}

// tellWhereBlocked is for a run that ends before its clients have finished.
func (r *run) tellWhereBlocked() {
	const mostOthers = 3
	tracing.Lock()
	defer tracing.Unlock()
	for _, t := range r.threads {
		if t.Muted || !t.busy && t.owner.Open() == nil {
			continue
		}
		var text string
		var others []string
		goruntime.VisitBlocked(t.goClient, func(g goruntime.Goroutine) {
			site := siteOfStack(g.Stack)
			if g.Group != t.group || site.place == "" {
				return
			}
			if g.OnMutex {
				site.place += " (on a mutex)"
			}
			if site.inCall {
				text = "is blocked at " + site.place
			} else {
				others = append(others, site.place)
			}
		})
		slices.Sort(others)
		if others = slices.Compact(others); len(others) > 0 {
			if text != "" {
				text += ", and "
			}
			text += "has goroutines waiting at " + names.JoinWithAnd(others[:min(len(others), mostOthers)])
		}
		if text != "" {
			t.remark(text)
		}
	}
}

// placeOfRealTimer is where some goroutine waits for a timer that virtual time cannot fire, or is empty.
func (r *run) placeOfRealTimer() (place string) {
	tracing.Lock()
	defer tracing.Unlock()
	for _, c := range r.clients {
		goruntime.VisitBlocked(c, func(g goruntime.Goroutine) {
			if g.OnRealTimer {
				place = siteOfStack(g.Stack).place
			}
		})
	}
	return place
}
