package judge

import (
	"iter"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Lock is the Spec of a mutex, a read-write lock or a semaphore.
var Lock = &Spec{
	Name: "lock", Properties: history.Properties(), HasHolds: true,
	newRules: func(j *Judge) rules { return &lockRules{Judge: j} }, untested: untestedOfLock,
}

type lockRules struct {
	*Judge
	contenders []contender // from client 1
	// nodes are in the order of their creation.
	nodes []node
}

// contender is a client of a lock.
type contender struct {
	*client
	acquires Acquires
	// waiting has the IDs of the acquires that have yet to return.
	waiting []int
	// releasing is the ID of the acquire whose release is under way, or 0. Of several, it is the latest.
	releasing int
	// lastCalls has the number of each acquire's latest call, from acquire 1.
	lastCalls []int
	watches   []watch
}

// node is an ephemeral node that an acquire has made, and that is still there.
type node struct {
	path    string
	owner   *contender
	id      int // of the acquire
	session znode.SessionID
}

func (n *node) acquire() *Acquire { return n.owner.acquires.At(n.id) }

// thread is the name of the thread that made an acquire.
func (c *contender) thread(id int) string { return c.Threads[c.acquires.At(id).Thread] }

func (l *lockRules) reset() {
	l.contenders, l.nodes = resized(l.contenders, len(l.clients)), l.nodes[:0]
	for i := range l.contenders {
		c := &l.contenders[i]
		*c = contender{client: &l.clients[i], acquires: c.acquires[:0], waiting: c.waiting[:0], lastCalls: c.lastCalls[:0], watches: c.watches[:0]}
	}
}

func (l *lockRules) tidy() bool { return len(l.nodes) == 0 }

func (l *lockRules) Observe(e *event.Event) {
	var c *contender
	if e.Client != 0 {
		c = &l.contenders[e.Client-1]
	}
	switch {
	case e.Kind <= event.Lost:
		l.observeLockCall(c, e)
	case e.Kind == event.Committed:
		l.observeCommit(c, e.Call, e.Changes)
	case e.Kind == event.RunEnded:
		l.checkOrphans()
	case c != nil:
		c.followWatches(e)
	}
}

// unknownSession is the session of a hold whose client already knew that its session was over.
// It never expires, so the hold counts as valid until its release.
const unknownSession = "known-ended"

// entries has the entry of the history for each event of a lock. A release that fails is an Info,
// and not one that did not happen, since the client does leave.
var entries = [...]struct {
	history.Type
	history.Func
}{
	event.Acquiring: {history.Invoke, history.Acquire}, event.Acquired: {history.OK, history.Acquire},
	event.AcquireFailed: {history.Failed, history.Acquire},
	event.Releasing:     {history.Invoke, history.Release}, event.Released: {history.OK, history.Release},
	event.ReleaseFailed: {history.Info, history.Release}, event.Lost: {history.Info, history.Lost},
}

func (l *lockRules) observeLockCall(c *contender, e *event.Event) {
	c.acquires.Apply(e)
	a := &e.Acquire
	entry := history.Event{Process: c.Threads[e.Thread], Type: entries[e.Kind].Type, F: entries[e.Kind].Func, Mode: a.Mode, Error: e.Err}
	switch e.Kind {
	case event.Acquiring:
		c.waiting, c.lastCalls = append(c.waiting, a.ID), append(c.lastCalls, 0)
		entry.Permits = c.Recipe.Permits
	case event.Acquired, event.AcquireFailed:
		c.waiting = slices.DeleteFunc(c.waiting, func(id int) bool { return id == a.ID })
	case event.Releasing:
		c.releasing = a.ID
	default:
		if c.releasing == a.ID {
			c.releasing = 0
		}
	}
	if e.Kind == event.Acquired {
		entry.Session, entry.Token, entry.HasToken = unknownSession, a.Token, a.HasToken
		if s := c.session(e.Session); s != nil {
			entry.Session = s.label
		}
	}
	for _, entry.Lock = range c.Locks {
		l.write(c.id, entry, a.Reentry)
	}
	if e.Kind == event.Acquired {
		l.checkFairness(c, a.ID)
		l.evidence |= EvidenceOf(e) | l.company(c, a.Mode)
	}
}

// observeCommit follows a write of a client's, or one from outside if writer is nil.
func (l *lockRules) observeCommit(writer *contender, call *znode.Call, changes []znode.Event) {
	for _, change := range changes {
		// A change belongs to the acquire whose node it removes, or else the one that made the call, or else the one being released.
		id := call.Caller.Acquire
		if writer != nil && id == 0 {
			id = writer.releasing
		}
		switch {
		case change.Type == znode.NodeDeleted:
			if i := slices.IndexFunc(l.nodes, func(n node) bool { return n.path == change.Path }); i >= 0 {
				if l.nodes[i].owner == writer {
					id = l.nodes[i].id
				}
				l.nodes = slices.Delete(l.nodes, i, i+1)
			}
		case change.Type == znode.NodeCreated && call.Caller.Acquire != 0 && madeEphemeral(call, change.Path):
			l.addNode(node{change.Path, writer, call.Caller.Acquire, call.Session})
		}
		if id != 0 {
			l.checkHerd(writer, id, change)
		}
	}
}

func madeEphemeral(call *znode.Call, path string) bool {
	for i := range call.Ops {
		if call.Reply.Results[i].Path == path {
			return call.Ops[i].Ephemeral()
		}
	}
	return call.Ephemeral()
}

func (l *lockRules) addNode(made node) {
	if l.evidence&SawQueue == 0 && slices.ContainsFunc(l.nodes, func(n node) bool {
		return n.acquire() != made.acquire() && znode.AreSiblings(n.path, made.path)
	}) {
		l.evidence |= SawQueue
	}
	l.evidence |= SawNode
	l.nodes = append(l.nodes, made)
	made.acquire().MadeNode = true
}

// holdsOn reports whether the client has a hold that rests on a session, and has given no lost signal for it.
func (l *lockRules) holdsOn(client int, session znode.SessionID) bool {
	return slices.ContainsFunc(l.contenders[client-1].acquires, func(a Acquire) bool { return a.Session == session && a.State == Holding && !a.Lost })
}

// Node is an ephemeral node that an acquire has made.
type Node struct {
	Path    string
	Client  int
	Acquire *Acquire
}

// Nodes yields those that are still there, oldest first.
func (j *Judge) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		if l, isLock := j.rules.(*lockRules); isLock {
			for i := range l.nodes {
				if n := &l.nodes[i]; !yield(Node{n.path, n.owner.id, n.acquire()}) {
					return
				}
			}
		}
	}
}
