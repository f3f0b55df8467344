package unmodified

import (
	"errors"
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// polledLock makes a lost signal of a lock's Held.
type polledLock struct {
	*lock
	polled polledLocker
}

func (l polledLock) Lost() recipes.Signal { return l.client.flag.term }

// Confirm lets a hold rest on a session that is known to have ended, since the acquire's return may have been slow to arrive.
// The hold is then stale, and its flag has to fall.
func (l polledLock) Confirm(session znode.SessionID) (znode.SessionID, error) {
	c := l.client
	if slices.Contains(c.run.holders, c.ID) { // a re-entry
		return session, nil
	}
	c.startPolling(l.polled.Held, false)
	c.flag.term = &term{flag: c.flag, session: session}
	if c.confirm(c.flag.term) {
		return session, nil
	}
	return session, possibleTimeout{errors.Join(errLostAtOnce, l.Release())}
}

var errLostAtOnce = errors.New("it says at once that it does not hold the lock")

// hasReentered reports whether the client has more than one hold.
func (c *goClient) hasReentered() bool {
	holders := c.run.holders
	return slices.Contains(holders[slices.Index(holders, c.ID)+1:], c.ID)
}
