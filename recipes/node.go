package recipes

import (
	"cmp"
	"errors"

	"github.com/go-zookeeper/zk"
)

// Node is a contender's node in Dir, which can be found again if the reply to its create is lost. Use a new one for each acquire.
//
// A create that was lost with its connection can commit even after its session's later writes, by a race in the leader.
// So Create depends on the version of a guard node, and Find raises that version before it looks.
type Node struct {
	Dir string
	// Guard is Dir by default. Name a node that stays if Dir may be deleted and made again, as a container
	// is, since its version then starts again. Find creates a guard that is missing, and keeps its data.
	Guard string
	// Prefix is the path up to the sequence number, and no two nodes may share it. If it is empty, Create
	// picks one in the form that Curator and go-zookeeper use, so that their locks queue with this one.
	Prefix string
	// Path is empty until the node is known to exist.
	Path string
	// Unsure is set while a create that got no reply may have made the node. Recovered is set if Find then found it.
	Unsure, Recovered bool

	// version is the guard's, as far as is known.
	version int32
	// removing is set while Remove's thread is at work.
	removing bool
}

// Next returns a new Node for the same lock. It remembers the guard's version, which saves
// each acquire two calls once any contender has raised that.
func (n *Node) Next() Node { return Node{Dir: n.Dir, Guard: n.Guard, version: n.version} }

func (n *Node) guard() string { return cmp.Or(n.Guard, n.Dir) }

// Create makes one try at creating the node. If that leaves Unsure set, call Find before trying again.
func (n *Node) Create(c Client, flags int32) error {
	if n.Prefix == "" {
		n.Prefix = n.Dir + "/_c_" + c.GUID() + "-lock-"
	}
	for {
		if err := n.createAtVersion(c, flags); !errors.Is(err, zk.ErrBadVersion) {
			return err
		}
		_, stat, err := c.Get(n.guard())
		if err != nil {
			return err
		}
		n.version = stat.Version()
	}
}

func (n *Node) createAtVersion(c Client, flags int32) (err error) {
	var results []OpResult
	// Hide the error from the Curator profile, which would retry and could make two nodes.
	_ = c.Retry(func() error {
		results, err = c.Multi(Op{Kind: OpCheck, Path: n.guard(), Version: n.version}, Op{Kind: OpCreate, Path: n.Prefix, Flags: flags})
		return nil
	})
	if n.Path, n.Unsure = "", IsTransient(err) || errors.Is(err, ErrCancelled); err == nil {
		n.Path = results[1].Path
	}
	return err
}

// Find learns what a create with no reply did. It clears Unsure, and sets Path if the node exists.
func (n *Node) Find(c Client) error {
	// A write that is refused still puts the listing behind the create, in all but the leader's race.
	if err := Ignore(n.raiseVersion(c), zk.ErrNoAuth); err != nil {
		return err
	}
	found, err := c.Survey(n.Prefix, ByPrefix)
	if err := Ignore(err, zk.ErrNoNode); err != nil {
		return err
	}
	n.Unsure = false
	n.version++
	if found.Name != "" {
		n.Path, n.Recovered = n.Dir+"/"+found.Name, true
	} else {
		n.Prefix = ""
	}
	return nil
}

// raiseVersion makes sure that the guard is past the version that the create named. The create has then committed or never will.
func (n *Node) raiseVersion(c Client) error {
	for {
		data, _, err := c.Get(n.guard())
		if err == nil {
			_, err = c.Set(n.guard(), data, n.version)
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return Ignore(err, zk.ErrBadVersion)
		}
		if err := Ignore(MakePath(c, n.guard(), zk.FlagPersistent), zk.ErrNoNode); err != nil {
			return err
		}
	}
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
	n.removing = true
	c.Go(func() {
		for again := true; again; again = IsTransient(n.tryRemove(c)) {
			c.Checkpoint(*n)
			_ = AwaitSession(c, Limit{}) // only a limit makes it fail
		}
		n.removing = false
	})
	return nil
}

// AwaitRemoval blocks while a thread that Remove has left is still trying, or until the limit is reached.
func (n *Node) AwaitRemoval(c Client, limit Limit) error {
	if !n.removing {
		return nil
	}
	return c.Wait(limit, When(func() bool { return !n.removing }))
}

func (n *Node) tryRemove(c Client) error {
	if n.Unsure {
		if err := n.Find(c); err != nil || n.Path == "" {
			return err
		}
	}
	return Ignore(c.Delete(n.Path, -1), zk.ErrNoNode)
}
