package locks

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// Fenced is the lock that we recommend. It keeps its place in the queue across
// reconnections, removes its node after every failure, signals loss as soon as
// its connection is in doubt, and gives each hold a rising token.
func Fenced() recipes.Recipe {
	return recipes.Recipe{
		Name: "fenced", Summary: "the recommended lock: cleans up, signals loss, gives a fencing token",
		Profile: recipes.Go, Reentrant: true, Timed: true, Cancellable: true, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) { return &fenced{c: c, dir: path}, nil },
	}
}

// ErrLost is the error of re-entering a fenced lock whose lost signal has fired.
var ErrLost = errors.New("the lock has been lost")

type fenced struct {
	c     recipes.Client
	dir   string
	depth int
	claim *fencedClaim
}

// fencedClaim is one place in the queue.
type fencedClaim struct {
	// prefix is the node's path up to its sequence number, and unique to this claim.
	prefix string
	// path is empty until the node is known. While unsure is set, a create whose
	// reply was lost may have made it, or may yet.
	path   string
	unsure bool
	// token is the node's czxid. Sequence numbers would not do: they start again
	// when the directory is made anew.
	token int64
	// The node was last seen to be this session's before either of these fired.
	sessionChanged, nodeChanged recipes.Signal
}

// Fired says that the claim can no longer be relied on.
func (cl *fencedClaim) Fired() bool {
	return cl.nodeChanged == nil || cl.nodeChanged.Fired() || cl.sessionChanged.Fired()
}

func (l *fenced) Lost() recipes.Signal { return l.claim }
func (l *fenced) Token() int64         { return l.claim.token }

func (l *fenced) Acquire(limit recipes.Limit) error {
	if l.depth > 0 && l.claim.Fired() {
		return ErrLost
	}
	if l.depth == 0 {
		l.newClaim()
		if err := l.win(limit); err != nil {
			return cmp.Or(l.withdraw(l.claim), err)
		}
	}
	l.depth++
	return nil
}

// newClaim uses the name that Curator and go-zookeeper use, so that they queue with us.
func (l *fenced) newClaim() { l.claim = &fencedClaim{prefix: l.dir + "/_c_" + l.c.GUID() + "-lock-"} }

// win takes one step at a time until the claim is first. After a connection
// error it simply takes whichever step is then due.
func (l *fenced) win(limit recipes.Limit) error {
	for {
		if err := awaitConnection(l.c, limit); err != nil {
			return err
		}
		var err error
		won := false
		switch cl := l.claim; {
		case cl.unsure:
			err = l.resolve(cl)
		case cl.path == "":
			err = l.enqueue(cl)
		case cl.Fired():
			err = l.verify(cl)
		default:
			won, err = l.advance(cl, limit)
		}
		if won || err != nil && !client.Transient(err) {
			return err
		}
	}
}

func awaitConnection(c recipes.Client, limit recipes.Limit) error {
	for c.State() != zk.StateHasSession {
		if err := c.Wait(limit, c.SessionW()); err != nil {
			return err
		}
	}
	return nil
}

func (l *fenced) enqueue(cl *fencedClaim) (err error) {
	cl.path, err = l.c.Create(cl.prefix, nil, zk.FlagEphemeralSequential)
	cl.unsure = client.Transient(err)
	if errors.Is(err, zk.ErrNoNode) {
		return queue.MakePath(l.c, l.dir, zk.FlagPersistent)
	}
	return err
}

// resolve finds out what a lost create did. A listing alone could run ahead of
// that create, even after a sync; a write cannot, so a harmless one goes first.
func (l *fenced) resolve(cl *fencedClaim) error {
	if err := queue.Ignore(l.c.Delete(cl.prefix, -1), zk.ErrNoNode); err != nil {
		return err
	}
	found, err := l.c.Survey(cl.prefix, queue.ByPrefix)
	if err := queue.Ignore(err, zk.ErrNoNode); err != nil {
		return err
	}
	if cl.unsure = false; found.Name != "" {
		cl.path = l.dir + "/" + found.Name
	}
	return nil
}

// verify checks that the node belongs to the current session, and else starts a new claim.
func (l *fenced) verify(cl *fencedClaim) error {
	sessionChanged := l.c.SessionW()
	exists, stat, nodeChanged, err := l.c.ExistsW(cl.path)
	if err != nil {
		return err
	}
	if !exists {
		l.newClaim()
	} else if own := stat.Read(); own.EphemeralOwner == l.c.SessionID() {
		cl.token, cl.sessionChanged, cl.nodeChanged = own.Czxid, sessionChanged, nodeChanged
	} else {
		return l.requeue()
	}
	return nil
}

func (l *fenced) requeue() error {
	old := l.claim
	l.newClaim()
	return l.withdraw(old)
}

// advance reports whether the claim is first, and if not, waits until that may have changed.
func (l *fenced) advance(cl *fencedClaim, limit recipes.Limit) (won bool, err error) {
	ahead, err := l.c.Survey(cl.path, fencedPlace)
	switch {
	case err != nil || ahead.Missing || cl.Fired():
		cl.nodeChanged = nil // verify it again
		return false, queue.Ignore(err, zk.ErrNoNode)
	case ahead.Count == exhausted:
		return false, l.renewDirectory(limit)
	case ahead.Name == "":
		return true, nil
	}
	_, _, watch, err := l.c.GetW(l.dir + "/" + ahead.Name)
	if err != nil {
		return false, queue.Ignore(err, zk.ErrNoNode)
	}
	return false, l.c.Wait(limit, watch, cl)
}

// exhausted is the Count that fencedPlace gives a node whose number orders nothing.
const exhausted = -1

// fencedPlace is the usual rule, except at the end of the sequence numbers,
// where ZooKeeper repeats the last one or goes negative.
func fencedPlace(names []string, own string) recipes.Answer {
	if fencedKey(own) == "" {
		return recipes.Answer{Count: exhausted}
	}
	return queue.Predecessor(names, own, fencedKey)
}

func fencedKey(name string) string {
	const lastNumber = "2147483647"
	suffix := queue.Suffix(name)
	negative := strings.HasSuffix(name[:len(name)-len(suffix)], "--")
	if negative || suffix < "0000000000" || suffix >= lastNumber {
		return ""
	}
	return suffix
}

// renewDirectory leaves the queue, and removes the directory once everyone else
// has too, so that the numbers start again.
func (l *fenced) renewDirectory(limit recipes.Limit) error {
	if err := l.requeue(); err != nil {
		return err
	}
	for {
		err := l.c.Delete(l.dir, -1)
		if !errors.Is(err, zk.ErrNotEmpty) {
			return queue.Ignore(err, zk.ErrNoNode)
		}
		// Someone else may have renewed it already.
		if _, stat, err := l.c.Exists(l.dir); err != nil || renewed(stat.Read()) {
			return err
		}
		pause := l.c.After(50*time.Millisecond + l.c.Jitter(time.Second))
		if err := l.c.Wait(limit, pause); err != nil {
			pause.Stop()
			return err
		}
	}
}

// renewed works the directory's counter out from its stat, in which cversion
// counts both the creation and the deletion of each child.
func renewed(dir zk.Stat) bool { return uint32(dir.Cversion+dir.NumChildren)/2 < math.MaxInt32 }

func (l *fenced) Release() error {
	if l.depth == 0 {
		return queue.ErrNotHeld
	}
	if l.depth--; l.depth > 0 {
		return nil
	}
	return l.withdraw(l.claim)
}

// withdraw removes a claim's node. If the connection is in the way, a thread
// goes on until it is gone.
func (l *fenced) withdraw(cl *fencedClaim) error {
	if l.c.State() == zk.StateHasSession {
		if err := l.remove(cl); !client.Transient(err) {
			return err
		}
	}
	l.c.Go(func() {
		for again := true; again; again = client.Transient(l.remove(cl)) {
			_ = awaitConnection(l.c, recipes.Limit{}) // only a limit makes it fail
		}
	})
	return nil
}

func (l *fenced) remove(cl *fencedClaim) error {
	if cl.unsure {
		if err := l.resolve(cl); err != nil {
			return err
		}
	}
	if cl.path == "" {
		return nil
	}
	return queue.Ignore(l.c.Delete(cl.path, -1), zk.ErrNoNode)
}
