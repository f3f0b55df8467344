package zoo

import (
	"errors"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
	"github.com/zksim/zksim/recipes/locks"
)

// lock is the algorithm of locks.Fenced, which explains it, with steps that a bug can replace.
type lock struct {
	*steps
	c     recipes.Client
	dir   string
	node  *node
	holds int
	// variant is what one bug's steps keep for themselves. A closure would hide that from the model checker.
	variant any
}

// steps are the replaceable parts of a lock.
type steps struct {
	// name, if set, gives a node's name up to its sequence number.
	name            func(recipes.Client) string
	dirFlags        int32
	guard           string
	order           recipes.Rule
	ignoresOverflow bool
	reconnect       func(recipes.Client, recipes.Limit) error
	enqueue         func(*lock, recipes.Limit) error
	verify, release func(*lock) error
	advance         func(*lock, recipes.Limit) (won bool, err error)
	await           func(l *lock, path string, limit recipes.Limit) error
	// abandons, if set, says after which errors an acquire leaves its node behind.
	abandons func(l *lock, cause error) bool
}

func correctSteps() *steps {
	return &steps{
		order: recipes.BySequence, reconnect: recipes.AwaitSession, enqueue: enqueue,
		verify: verify, advance: advance, await: await, release: removeNode,
	}
}

// node is a place in the queue. It fires when it has to be verified again.
type node struct {
	recipes.Node
	token                       int64
	sessionChanged, nodeChanged recipes.Signal
}

func (n *node) Fired() bool {
	return n.nodeChanged == nil || n.nodeChanged.Fired() || n.sessionChanged.Fired()
}

func (l *lock) newNode() *node { return &node{Node: recipes.Node{Dir: l.dir, Guard: l.guard}} }

func (l *lock) Lost() recipes.Signal { return l.node }
func (l *lock) Token() int64         { return l.node.token }

func (l *lock) Acquire(limit recipes.Limit) error {
	if l.holds == 0 {
		l.node = l.newNode()
	} else if l.node.Fired() {
		return locks.ErrLost
	}
	for won := l.holds > 0; !won; {
		l.c.Checkpoint()
		err := l.reconnect(l.c, limit)
		if err == nil {
			if won, err = l.step(limit); err == nil || recipes.IsTransient(err) {
				continue
			}
		}
		if l.abandons != nil && l.abandons(l, err) {
			return err
		}
		return errors.Join(err, removeNode(l))
	}
	l.holds++
	return nil
}

func (l *lock) Release() error {
	if l.holds == 0 {
		return queue.ErrNotHeld
	}
	if l.holds--; l.holds > 0 {
		return nil
	}
	return l.release(l)
}

func (l *lock) step(limit recipes.Limit) (won bool, err error) {
	switch n := l.node; {
	case n.Unsure:
		err = n.Find(l.c)
	case n.Path == "":
		err = l.enqueue(l, limit)
	case !l.ignoresOverflow && queue.Overflowed(&n.Node):
		if err = l.startOver(); err == nil {
			err = queue.RestartNumbers(l.c, l.dir, limit)
		}
	case n.Fired():
		err = l.verify(l)
	default:
		return l.advance(l, limit)
	}
	return false, err
}

func enqueue(l *lock, _ recipes.Limit) error { return l.create("", zk.FlagEphemeralSequential) }
func removeNode(l *lock) error               { return l.node.Remove(l.c) }

// create makes one try at the node, with a suffix after its prefix.
func (l *lock) create(suffix string, flags int32) error {
	n := l.node
	if n.Prefix == "" && l.name != nil {
		n.Prefix = l.dir + "/" + l.name(l.c)
	}
	n.Prefix += suffix
	err := n.Create(l.c, flags)
	n.Prefix = strings.TrimSuffix(n.Prefix, suffix)
	if errors.Is(err, zk.ErrNoNode) {
		return recipes.Ignore(recipes.MakePath(l.c, l.dir, l.dirFlags), zk.ErrNoNode)
	}
	return err
}

func verify(l *lock) error {
	owner, err := l.watchNode()
	if err == nil && owner != l.c.SessionID() {
		return l.startOver()
	}
	return err
}

// watchNode returns the session that owns the node, or -1 if it has gone.
func (l *lock) watchNode() (owner int64, err error) {
	n, sessionChanged := l.node, l.c.SessionW()
	exists, stat, nodeChanged, err := l.c.ExistsW(n.Path)
	if exists {
		own := stat.Read()
		n.token, n.sessionChanged, n.nodeChanged = own.Czxid, sessionChanged, nodeChanged
		return own.EphemeralOwner, nil
	} else if err == nil {
		n.Path = ""
	}
	return -1, err
}

func (l *lock) startOver() error {
	old := l.node
	l.node = l.newNode()
	return old.Remove(l.c)
}

func advance(l *lock, limit recipes.Limit) (won bool, err error) {
	return l.listAndWait(false, limit)
}

// listAndWait lists the queue, and waits for the predecessor unless there is none or the lock believes that it has won.
func (l *lock) listAndWait(believesWon bool, limit recipes.Limit) (won bool, err error) {
	ahead, err := l.c.Survey(l.node.Path, l.order)
	switch {
	case l.mustVerify(ahead, err):
		return false, recipes.Ignore(err, zk.ErrNoNode)
	case ahead.Name == "" || believesWon:
		return true, nil
	default:
		return false, l.await(l, l.dir+"/"+ahead.Name, limit)
	}
}

// mustVerify reports whether the node has to be verified again before a listing can be acted on.
func (l *lock) mustVerify(listing recipes.Answer, err error) bool {
	if err != nil || listing.Missing {
		l.node.nodeChanged = nil
	}
	return l.node.Fired()
}

func await(l *lock, path string, limit recipes.Limit) error {
	_, _, watch, err := l.c.GetW(path)
	if err != nil {
		return recipes.Ignore(err, zk.ErrNoNode)
	}
	return l.c.Wait(limit, watch, l.node)
}
