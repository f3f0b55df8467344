package locks

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
)

// curator is the part of the Curator framework that its locks are built on.
type curator struct{ recipes.Client }

// clientAddress is the data that Curator puts in a node by default.
var clientAddress = []byte("127.0.0.1")

// errNoPath stands for the exception that Curator's locks meet when a create returns null.
var errNoPath = errors.New("the create returned no path")

// createProtected makes an ephemeral node in dir whose name carries a UUID, so
// that a retry can find what a lost reply hid. Missing parents become containers.
func (c curator) createProtected(dir, name string, flags int32) (path string, err error) {
	id := c.GUID()
	prefix := dir + "/_c_" + id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:] + "-"
	var session int64
	retrying, searched := false, false
	err = c.Retry(func() (err error) {
		// The search shares this retry loop, and marks it as complete. So a create that
		// fails after a search is not tried again, and nobody looks for its node.
		if searched {
			return errNoPath
		}
		if session == 0 {
			session = c.SessionID()
		}
		if retrying {
			if path, err = c.findProtected(dir, prefix, &session); err != nil || path != "" {
				return err
			}
			searched = true
		}
		retrying = true
		path, err = c.Create(prefix+name, clientAddress, flags)
		if errors.Is(err, zk.ErrNoNode) {
			if err = probePath(c, dir, zk.FlagContainer); err == nil {
				path, err = c.Create(prefix+name, clientAddress, flags)
			}
		}
		return err
	})
	if errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, recipes.ErrCancelled) {
		c.inBackground(func() error {
			found, err := c.Survey(prefix, recipes.ByPrefix)
			if err == nil && !found.Missing {
				c.deleteInBackground(dir + "/" + found.Name)
			}
			return err
		})
	}
	return path, err
}

// findProtected looks for the node of an earlier try. One from before the
// session changed is deleted, not adopted.
func (c curator) findProtected(dir, prefix string, session *int64) (path string, err error) {
	err = c.Retry(func() error {
		found, err := c.Survey(prefix, recipes.ByPrefix)
		if err != nil {
			return recipes.Ignore(err, zk.ErrNoNode)
		}
		changed := *session != c.SessionID()
		*session = c.SessionID()
		switch {
		case found.Missing:
		case changed:
			c.deleteInBackground(dir + "/" + found.Name)
		default:
			path = dir + "/" + found.Name
		}
		return nil
	})
	return path, err
}

// wait gives up only if the limit had been reached before it began, so a lock whose time runs out looks once more.
func (c curator) wait(limit recipes.Limit, watch recipes.Watch) error {
	if err := limit.Err(); err != nil {
		return err
	}
	return recipes.Ignore(c.Wait(limit, watch), recipes.ErrTimeout)
}

// deleteGuaranteed deletes a node. If that fails it says so, and goes on trying in the background.
func (c curator) deleteGuaranteed(path string) error {
	err := c.Delete(path, -1)
	if recipes.IsTransient(err) || errors.Is(err, recipes.ErrCancelled) {
		c.deleteInBackground(path)
	}
	return recipes.Ignore(err, zk.ErrNoNode)
}

func (c curator) deleteInBackground(path string) {
	c.inBackground(func() error { return c.Delete(path, -1) })
}

// inBackground repeats f until a server has answered it.
func (c curator) inBackground(f func() error) {
	c.Go(func() {
		for recipes.IsTransient(f()) {
			c.Sleep(time.Second)
		}
	})
}
