package recipes

import (
	"errors"
	"net"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// IsTransient reports whether err comes from the connection or the session. The call may or may not have taken effect.
// Besides its own errors, go-zookeeper returns the socket's, as a [*net.OpError].
func IsTransient(err error) bool {
	_, ofSocket := errors.AsType[*net.OpError](err)
	return err != nil && (ofSocket || errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) ||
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
