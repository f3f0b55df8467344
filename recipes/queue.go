package recipes

import (
	"errors"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// IsTransient reports whether err comes from the connection or the session. The call may or may not have taken effect.
func IsTransient(err error) bool {
	return err != nil && (errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) ||
		errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, zk.ErrSessionMoved))
}

// Ignore returns err, or nil if it is the harmless one, as zk.ErrNoNode is after a delete.
func Ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// MakePath creates path and its missing ancestors with these flags. It is no error if path exists.
func MakePath(c Client, path string, flags int32) error {
	_, err := c.Create(path, nil, flags)
	if slash := strings.LastIndexByte(path, '/'); errors.Is(err, zk.ErrNoNode) && slash > 0 {
		if err = MakePath(c, path[:slash], flags); err == nil {
			_, err = c.Create(path, nil, flags)
		}
	}
	return Ignore(err, zk.ErrNodeExists)
}

// BySequence is the [Rule] of a queue lock. It names the sibling with the next lower sequence number, or none if own is first.
func BySequence(names []string, own string) Answer {
	return Predecessor(names, own, znode.SequenceDigits)
}

// Predecessor is [BySequence] for another order: it names the sibling just before own when names are sorted by key.
// Names whose key is empty are left out, and equal keys keep the order of the listing.
func Predecessor(names []string, own string, key func(name string) string) Answer {
	answer, ownKey, nearest := Answer{Missing: true}, key(own), ""
	for _, name := range names {
		if name == own {
			answer.Missing = false
		} else if k := key(name); k != "" && k >= nearest && (k < ownKey || k == ownKey && answer.Missing) {
			answer.Name, nearest = name, k
		}
	}
	if answer.Missing {
		return Answer{Missing: true}
	}
	return answer
}

// ByPrefix is the [Rule] that names a sibling which starts with prefix, such as the node of a create whose reply was lost.
func ByPrefix(names []string, prefix string) Answer {
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			return Answer{Name: name}
		}
	}
	return Answer{Missing: true}
}

// AwaitSession blocks until the client has a session, or the limit is reached.
// It is not for the Java profile, whose client never gets a second session.
func AwaitSession(c Client, limit Limit) error {
	for c.State() != zk.StateHasSession {
		if err := c.Wait(limit, c.SessionW()); err != nil {
			return err
		}
	}
	return nil
}

// Node is a contender's node in Dir, which can be found again if the reply to its create is lost. Use a new one for each acquire.
type Node struct {
	Dir string
	// Prefix is the path up to the sequence number, and no two nodes may share it. If it is empty, Create
	// picks one in the form that Curator and go-zookeeper use, so that their locks queue with this one.
	Prefix string
	// Path is empty until the node is known to exist.
	Path string
	// Unsure is set while a create that got no reply may have made the node. Recovered is set if Find then found it.
	Unsure, Recovered bool
}

// Create makes one try at creating the node. If that leaves Unsure set, call Find before trying again.
func (n *Node) Create(c Client, flags int32) (err error) {
	if n.Prefix == "" {
		n.Prefix = n.Dir + "/_c_" + c.GUID() + "-lock-"
	}
	// Hide the error from the Curator profile, which would retry and could make two nodes.
	_ = c.Retry(func() error {
		n.Path, err = c.Create(n.Prefix, nil, flags)
		return nil
	})
	n.Unsure = IsTransient(err) || errors.Is(err, ErrCancelled)
	return err
}

// Find learns what a create with no reply did. It clears Unsure, and sets Path if the node exists.
func (n *Node) Find(c Client) error {
	// A listing could overtake the create, even after a Sync, so a write that changes nothing goes first.
	// Only a race in the leader, which docs/fidelity.md describes, lets the create commit after that.
	if err := Ignore(c.Delete(n.Prefix, -1), zk.ErrNoNode); err != nil {
		return err
	}
	found, err := c.Survey(n.Prefix, ByPrefix)
	if err := Ignore(err, zk.ErrNoNode); err != nil {
		return err
	}
	n.Unsure = false
	if found.Name != "" {
		n.Path, n.Recovered = n.Dir+"/"+found.Name, true
	} else {
		n.Prefix = "" // a session that the client has given up could still make a node of that name
	}
	return nil
}

// Remove deletes the node, if there is one. If the connection is down or fails, it returns nil
// and leaves a thread to keep trying. Like [AwaitSession], it is not for the Java profile.
func (n *Node) Remove(c Client) error {
	if n.Path == "" && !n.Unsure {
		return nil
	}
	if c.State() == zk.StateHasSession {
		if err := n.tryRemove(c); !IsTransient(err) {
			return err
		}
	}
	c.Go(func() {
		for again := true; again; again = IsTransient(n.tryRemove(c)) {
			c.Checkpoint(n.Dir, n.Prefix, n.Path, n.Unsure)
			_ = AwaitSession(c, Limit{}) // only a limit makes it fail
		}
	})
	return nil
}

func (n *Node) tryRemove(c Client) error {
	if n.Unsure {
		if err := n.Find(c); err != nil || n.Path == "" {
			return err
		}
	}
	return Ignore(c.Delete(n.Path, -1), zk.ErrNoNode)
}
