package unmodified

import (
	"errors"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// polledLock makes a lost signal of a lock's Held.
type polledLock struct {
	*lock
	polled polledLocker
}

func (l polledLock) Lost() recipes.Signal { return l.thread.flag.term }

// Confirm lets a hold rest on a session that is known to have ended, since the acquire's return may have been slow to arrive.
// The hold is then stale, and its flag has to fall.
func (l polledLock) Confirm(session znode.SessionID) (znode.SessionID, error) {
	t := l.thread
	if t.holds() > 0 { // a re-entry
		return session, nil
	}
	t.startPolling(l.polled.Held, false)
	t.flag.term = &term{flag: t.flag, session: session}
	if t.confirm(t.flag.term) {
		return session, nil
	}
	return session, possibleTimeout{errors.Join(errLostAtOnce, l.Release())}
}

var errLostAtOnce = errors.New("it says at once that it does not hold the lock")
