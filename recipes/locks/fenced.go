package locks

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// ErrLost is the error of re-entering a fenced lock whose lost signal has fired.
var ErrLost = errors.New("the lock has been lost")

// Fenced is the lock that we recommend. It keeps its place in the queue across
// reconnections, removes its node after every failure, signals loss as soon as
// its connection is in doubt, and gives each hold a rising token.
func Fenced() recipes.Recipe {
	return recipes.Recipe{
		Name: "fenced", Summary: "the recommended lock: cleans up, signals loss, gives a fencing token",
		Profile: recipes.Go, Reentrant: true, Timed: true, Cancellable: true, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			return &fenced{c: c, node: &fencedNode{Node: recipes.Node{Dir: path}}}, nil
		},
	}
}

type fenced struct {
	c    recipes.Client
	node *fencedNode
	// holds counts the acquires that have yet to be released.
	holds int
}

// fencedNode is the lock's place in the queue.
type fencedNode struct {
	recipes.Node
	// token is the node's czxid. Sequence numbers would not do, since they start again when the directory is made anew.
	token int64
	// The node is known to exist, and to belong to the current session, until either of these fires.
	sessionChanged, nodeChanged recipes.Signal
}

// Fired reports whether the node has to be verified before the lock can rely on it.
func (n *fencedNode) Fired() bool {
	return n.nodeChanged == nil || n.nodeChanged.Fired() || n.sessionChanged.Fired()
}

func (l *fenced) Lost() recipes.Signal { return l.node }
func (l *fenced) Token() int64         { return l.node.token }

// Acquire takes one step at a time until its node is first. After a connection
// error it waits for a session, and then takes whichever step is due.
func (l *fenced) Acquire(limit recipes.Limit) error {
	if l.holds == 0 {
		// A new node would only queue behind the last one.
		if err := l.node.AwaitRemoval(l.c, limit); err != nil {
			return err
		}
		l.node = &fencedNode{Node: l.node.Next()}
	} else if l.node.Fired() {
		return ErrLost
	}
	for first := l.holds > 0; !first; {
		l.c.Checkpoint()
		err := recipes.AwaitSession(l.c, limit)
		if err == nil {
			first, err = l.step(limit)
		}
		if err != nil && !recipes.IsTransient(err) {
			return errors.Join(err, l.node.Remove(l.c))
		}
	}
	l.holds++
	return nil
}

func (l *fenced) Release() error {
	if l.holds == 0 {
		return queue.ErrNotHeld
	}
	if l.holds--; l.holds > 0 {
		return nil
	}
	return l.node.Remove(l.c)
}

// step does the next thing that the node needs, and reports whether it is first in the queue.
func (l *fenced) step(limit recipes.Limit) (first bool, err error) {
	switch n := l.node; {
	case n.Unsure: // the reply to the create was lost
		err = n.Find(l.c)
	case n.Path == "":
		if err = n.Create(l.c, zk.FlagEphemeralSequential); errors.Is(err, zk.ErrNoNode) {
			err = recipes.Ignore(recipes.MakePath(l.c, n.Dir, zk.FlagPersistent), zk.ErrNoNode)
		}
	case queue.Overflowed(&n.Node):
		if err = l.startOver(); err == nil {
			err = queue.RestartNumbers(l.c, n.Dir, limit)
		}
	case n.Fired():
		err = l.verify()
	default:
		return l.awaitPredecessor(limit)
	}
	return false, err
}

// verify watches the node and reads its token. It starts over if the node has gone, or is an earlier session's.
func (l *fenced) verify() error {
	n, sessionChanged := l.node, l.c.SessionW()
	exists, stat, nodeChanged, err := l.c.ExistsW(n.Path)
	if err != nil {
		return err
	}
	owner := int64(-1)
	if exists {
		own := stat.Read()
		owner, n.token, n.sessionChanged, n.nodeChanged = own.EphemeralOwner, own.Czxid, sessionChanged, nodeChanged
	} else {
		n.Path = "" // there is nothing to remove
	}
	if owner != l.c.SessionID() {
		return l.startOver()
	}
	return nil
}

// startOver gives up the node, so that the next step joins the back of the queue.
func (l *fenced) startOver() error {
	old := l.node
	l.node = &fencedNode{Node: old.Next()}
	return old.Remove(l.c)
}

// awaitPredecessor lists the queue. Unless the node is first, it waits for the one ahead to change.
func (l *fenced) awaitPredecessor(limit recipes.Limit) (first bool, err error) {
	ahead, err := l.c.Survey(l.node.Path, recipes.BySequence)
	if err != nil || ahead.Missing {
		l.node.nodeChanged = nil // the next step verifies the node again
	}
	if l.node.Fired() {
		return false, recipes.Ignore(err, zk.ErrNoNode)
	}
	if ahead.Name == "" {
		return true, nil
	}
	// Unlike ExistsW, GetW leaves no watch on a node that has already gone.
	_, _, watch, err := l.c.GetW(l.node.Dir + "/" + ahead.Name)
	if err != nil {
		return false, recipes.Ignore(err, zk.ErrNoNode)
	}
	return false, l.c.Wait(limit, watch, l.node)
}
