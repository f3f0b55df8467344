package simtest_test

import (
	"crypto/rand"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim/simtest"
)

// careful is a queue lock on a plain connection that survives every fault.
type careful struct {
	conn *zk.Conn
	// closed ends the retries.
	closed chan struct{}
	// node is this acquire's, made no earlier than session began. That is 0 if the node had to be looked for.
	node    string
	session int64
	// version is the directory's, on which the last create depended.
	version int32
	// permits is how many may hold, and kind is "w" for a writer or "r" for a reader.
	permits int
	kind    string
}

const dir = "/locks"

var open = zk.WorldACL(zk.PermAll)

func newCareful(conn *zk.Conn, events <-chan zk.Event) simtest.Locker {
	l := &careful{conn: conn, closed: make(chan struct{}), permits: 1, kind: "w"}
	go func() {
		for range events {
			continue
		}
		close(l.closed)
	}()
	return l
}

func (l *careful) retry(f func() error) error {
	for {
		err := f()
		select {
		case <-l.closed:
			return zk.ErrClosing
		default:
		}
		if err == nil {
			return nil
		}
	}
}

var errAgain = errors.New("look again")

func (l *careful) Lock() error {
	prefix := l.kind + rand.Text() + "-"
	l.node = ""
	created := false
	return l.retry(func() (err error) {
		if l.node == "" {
			if l.session = 0; created {
				l.node, err = l.find(prefix)
			}
			if created = true; l.node == "" && err == nil {
				l.session = l.conn.SessionID()
				l.node, err = l.create(prefix)
			}
		}
		if err != nil {
			return err
		}
		return l.awaitTurn()
	})
}

// create depends on the directory's version, which it learns only if that has changed.
func (l *careful) create(prefix string) (string, error) {
	for {
		results, err := l.conn.Multi(&zk.CheckVersionRequest{Path: dir, Version: l.version},
			&zk.CreateRequest{Path: dir + "/" + prefix, Flags: zk.FlagEphemeralSequential, Acl: open})
		if err == nil {
			return results[1].String, nil
		} else if !errors.Is(err, zk.ErrBadVersion) {
			return "", err
		}
		_, stat, err := l.conn.Get(dir)
		if err != nil {
			return "", err
		}
		l.version = stat.Version
	}
}

// find first raises the directory's version, after which no lost create can still commit.
func (l *careful) find(prefix string) (string, error) {
	if _, err := l.conn.Create(dir, nil, zk.FlagPersistent, open); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return "", err
	}
	if _, err := l.conn.Set(dir, nil, -1); err != nil {
		return "", err
	}
	names, _, err := l.conn.Children(dir)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
		return dir + "/" + names[i], nil
	}
	return "", err
}

func (l *careful) awaitTurn() error {
	queue, _, err := l.conn.Children(dir)
	own := slices.Index(byNumber(queue), path.Base(l.node))
	switch {
	case err != nil:
		return err
	case own < 0: // its session has ended: go-zookeeper opens another only when told so
		l.node = ""
		return errAgain
	}
	ahead := slices.DeleteFunc(slices.Clone(queue[:own]), func(name string) bool { return l.kind == "r" && name[0] == 'r' })
	if len(ahead) < l.permits {
		return l.checkOwner()
	}
	var woken <-chan zk.Event
	if l.permits == 1 {
		_, _, woken, err = l.conn.GetW(dir + "/" + ahead[len(ahead)-1])
	} else if now, _, changed, err := l.conn.ChildrenW(dir); err == nil && slices.Equal(byNumber(now), queue) {
		<-changed
	}
	if woken != nil && err == nil {
		<-woken
	}
	return errAgain
}

// checkOwner makes sure that the node is not that of an earlier session, on its way out.
func (l *careful) checkOwner() error {
	if l.conn.SessionID() == l.session {
		return nil
	}
	exists, stat, err := l.conn.Exists(l.node)
	if err == nil && (!exists || stat.EphemeralOwner != l.conn.SessionID()) {
		return errAgain
	}
	return err
}

func byNumber(names []string) []string {
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(a[len(a)-10:], b[len(b)-10:]) })
	return names
}

func (l *careful) Unlock() error {
	return l.retry(func() error {
		if err := l.conn.Delete(l.node, -1); !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		return nil
	})
}
