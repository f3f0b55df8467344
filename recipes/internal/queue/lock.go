package queue

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// ErrLost is the error of building on a hold whose lost signal has fired.
var ErrLost = errors.New("the lock has been lost")

// Lock is a queue lock that survives every simulated fault, on any profile that
// renews its session. It works in steps, so that a variant can replace just one.
type Lock struct {
	*Steps
	Client recipes.Client
	Dir    string
	// Claim is the current place in the queue, and Depth counts the acquires that hold it.
	Claim *Claim
	Depth int
}

// Steps are the parts of a Lock.
type Steps struct {
	// Name is a node's name up to its sequence number. No two calls may give the same.
	Name func(recipes.Client) string
	// DirFlags are for the lock's directory, when that is missing.
	DirFlags int32
	// Place says which node a claim has to wait for.
	Place recipes.Rule

	// Reconnect waits for a session.
	Reconnect func(*Lock, recipes.Limit) error
	// Enqueue creates the claim's node.
	Enqueue func(*Lock, recipes.Limit) error
	// Verify checks the claim, at first and after anything that puts it in doubt.
	Verify func(*Lock) error
	// Renew, if set, is called for a node that got no usable sequence number.
	Renew func(*Lock, recipes.Limit) error
	// Advance reports whether the claim has won, and if not, waits until it may have.
	Advance func(*Lock, recipes.Limit) (won bool, err error)
	// Await is how Advance waits for the node at path.
	Await func(l *Lock, path string, limit recipes.Limit) error
	// Abort cleans up after an acquire that failed, and Leave after a hold.
	Abort func(l *Lock, cause error) error
	Leave func(*Lock) error
}

// Careful returns the steps of the correct lock. Its nodes are named as those of
// Curator and go-zookeeper are, so that their locks queue with it.
func Careful() *Steps {
	return &Steps{
		Name: protectedName, Place: BySequence,
		Reconnect: reconnect, Enqueue: enqueue, Verify: verify, Renew: renew, Advance: advance, Await: await,
		Abort: abort, Leave: leave,
	}
}

func protectedName(c recipes.Client) string { return "_c_" + c.GUID() + "-lock-" }
func abort(l *Lock, _ error) error          { return leave(l) }
func leave(l *Lock) error                   { return l.Withdraw(l.Claim) }

// New returns a handle on the lock in dir.
func (s *Steps) New(c recipes.Client, dir string) *Lock { return &Lock{Steps: s, Client: c, Dir: dir} }

// Claim is one place in the queue.
type Claim struct {
	// Prefix is the node's path up to its sequence number. No two nodes have the same.
	Prefix string
	// Path is empty until the node is known. While Unsure is set, a create whose
	// reply was lost may have made it, or may yet. Recovered says that one had.
	Path              string
	Unsure, Recovered bool
	// Token is the node's czxid. Sequence numbers would not do: they start again
	// when the directory is made anew.
	Token int64
	// The node was last seen to be this session's before either of these fired.
	SessionChanged, NodeChanged recipes.Signal
}

// Fired says that the claim cannot be relied on until it is verified.
func (cl *Claim) Fired() bool {
	return cl.NodeChanged == nil || cl.NodeChanged.Fired() || cl.SessionChanged.Fired()
}

// Lost implements recipes.Losable.
func (l *Lock) Lost() recipes.Signal { return l.Claim }

// Token implements recipes.Fencing.
func (l *Lock) Token() int64 { return l.Claim.Token }

// Acquire implements recipes.Lock. It takes one step at a time until the claim
// is first. After a connection error it simply takes whichever step is then due.
func (l *Lock) Acquire(limit recipes.Limit) error {
	if l.Depth > 0 && l.Claim.Fired() {
		return ErrLost
	}
	if l.Depth == 0 {
		l.Claim = &Claim{}
	}
	for won := l.Depth > 0; !won; {
		l.Client.Checkpoint()
		err := l.Reconnect(l, limit)
		if err == nil {
			if won, err = l.step(limit); client.Transient(err) {
				continue
			}
		}
		if err != nil {
			return errors.Join(err, l.Abort(l, err))
		}
	}
	l.Depth++
	return nil
}

// Release implements recipes.Lock.
func (l *Lock) Release() error {
	if l.Depth == 0 {
		return ErrNotHeld
	}
	l.Depth--
	if l.Depth > 0 {
		return nil
	}
	return l.Leave(l)
}

func (l *Lock) step(limit recipes.Limit) (won bool, err error) {
	switch cl := l.Claim; {
	case cl.Unsure:
		return false, l.resolve(cl)
	case cl.Path == "":
		return false, l.Enqueue(l, limit)
	case l.Renew != nil && cl.exhausted():
		return false, l.Renew(l, limit)
	case cl.Fired():
		return false, l.Verify(l)
	default:
		return l.Advance(l, limit)
	}
}

func reconnect(l *Lock, limit recipes.Limit) error {
	for l.Client.State() != zk.StateHasSession {
		if err := l.Client.Wait(limit, l.Client.SessionW()); err != nil {
			return err
		}
	}
	return nil
}

func enqueue(l *Lock, _ recipes.Limit) error { return l.Create("", zk.FlagEphemeralSequential) }

// Create makes one try at the claim's node, with a name that ends in suffix.
func (l *Lock) Create(suffix string, flags int32) (err error) {
	cl := l.Claim
	if cl.Prefix == "" {
		cl.Prefix = l.Dir + "/" + l.Name(l.Client)
	}
	// A profile that retried this call by itself could make two nodes.
	_ = l.Client.Retry(func() error {
		cl.Path, err = l.Client.Create(cl.Prefix+suffix, nil, flags)
		return nil
	})
	cl.Unsure = client.Transient(err) || errors.Is(err, recipes.ErrCancelled)
	if errors.Is(err, zk.ErrNoNode) {
		return Ignore(MakePath(l.Client, l.Dir, l.DirFlags), zk.ErrNoNode)
	}
	return err
}

// resolve finds out what a lost create did. A listing alone could run ahead of
// that create, even after a sync, so a harmless write goes first. Only a race in the
// leader, which docs/fidelity.md describes, lets the create in after that.
func (l *Lock) resolve(cl *Claim) error {
	if err := Ignore(l.Client.Delete(cl.Prefix, -1), zk.ErrNoNode); err != nil {
		return err
	}
	found, err := l.Client.Survey(cl.Prefix, ByPrefix)
	if err := Ignore(err, zk.ErrNoNode); err != nil {
		return err
	}
	cl.Unsure = false
	if found.Name != "" {
		cl.Path, cl.Recovered = l.Dir+"/"+found.Name, true
	} else {
		cl.Prefix = "" // a session that has been given up could still make a node of that name
	}
	return nil
}

// verify starts a new claim unless the node belongs to the current session.
func verify(l *Lock) error {
	owner, err := l.Inspect()
	if err == nil && owner != l.Client.SessionID() {
		return l.Requeue()
	}
	return err
}

// Inspect watches the claim's node and returns its owner, which is -1 if it is gone.
func (l *Lock) Inspect() (owner int64, err error) {
	cl, sessionChanged := l.Claim, l.Client.SessionW()
	exists, stat, nodeChanged, err := l.Client.ExistsW(cl.Path)
	if err != nil {
		return 0, err
	}
	if !exists {
		cl.Path = ""
		return -1, nil
	}
	own := stat.Read()
	cl.Token, cl.SessionChanged, cl.NodeChanged = own.Czxid, sessionChanged, nodeChanged
	return own.EphemeralOwner, nil
}

// Requeue gives up the claim for a new one.
func (l *Lock) Requeue() error {
	old := l.Claim
	l.Claim = &Claim{}
	return l.Withdraw(old)
}

func advance(l *Lock, limit recipes.Limit) (won bool, err error) {
	ahead, err := l.Client.Survey(l.Claim.Path, l.Place)
	switch {
	case l.Doubt(ahead, err):
		return false, Ignore(err, zk.ErrNoNode)
	case ahead.Name == "":
		return true, nil
	default:
		return false, l.Await(l, l.Dir+"/"+ahead.Name, limit)
	}
}

// Doubt reports whether a listing cannot be acted on, and if so has the claim verified again.
func (l *Lock) Doubt(answer recipes.Answer, err error) bool {
	if err != nil || answer.Missing {
		l.Claim.NodeChanged = nil
	}
	return l.Claim.Fired()
}

// await uses GetW since, unlike ExistsW, it leaves no watch on a node that has gone.
func await(l *Lock, path string, limit recipes.Limit) error {
	_, _, watch, err := l.Client.GetW(path)
	if err != nil {
		return Ignore(err, zk.ErrNoNode)
	}
	return l.Client.Wait(limit, watch, l.Claim)
}

// Withdraw removes a claim's node. If the connection is in the way, a thread
// goes on until the node is gone.
func (l *Lock) Withdraw(cl *Claim) error {
	if cl.Path == "" && !cl.Unsure {
		return nil
	}
	if l.Client.State() == zk.StateHasSession {
		if err := l.remove(cl); !client.Transient(err) {
			return err
		}
	}
	l.Client.Go(func() {
		for again := true; again; again = client.Transient(l.remove(cl)) {
			l.Client.Checkpoint(l.Dir, cl.Prefix, cl.Path, cl.Unsure)
			_ = reconnect(l, recipes.Limit{}) // only a limit makes it fail
		}
	})
	return nil
}

func (l *Lock) remove(cl *Claim) error {
	if cl.Unsure {
		if err := l.resolve(cl); err != nil || cl.Path == "" {
			return err
		}
	}
	return Ignore(l.Client.Delete(cl.Path, -1), zk.ErrNoNode)
}
