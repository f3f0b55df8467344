package locks

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// GoZookeeper is zk.Lock of go-zookeeper 1.0.4. An error leaves its node
// behind, and it never checks that its own node is in the listing.
func GoZookeeper() recipes.Recipe {
	return recipes.Recipe{
		Name: "go-zookeeper", Summary: "go-zookeeper's zk.Lock", Profile: recipes.Go, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) { return &goLock{c: c, dir: path}, nil },
	}
}

type goLock struct {
	c   recipes.Client
	dir string
	// held is set only once the lock is won, and cleared only by a delete that works.
	held string
}

const goTries = 3

var errForeignChild = errors.New("a child of the lock's directory has no sequence number")

func (l *goLock) Acquire(recipes.Limit) error {
	if l.held != "" {
		return zk.ErrDeadlock
	}
	node, err := l.enqueue()
	if err != nil {
		return err
	}
	for {
		ahead, err := l.c.Survey(node, goRule)
		switch {
		case err != nil:
			return err
		case ahead.Count > 0:
			return errForeignChild
		case ahead.Missing:
			return zk.ErrInvalidPath // the library tries to watch a predecessor with an empty name
		case ahead.Name == "":
			l.held = node
			return nil
		}
		_, _, watch, err := l.c.GetW(l.dir + "/" + ahead.Name)
		if err == nil {
			recipes.Await(l.c, watch)
			err = watch.Event().Err
		}
		if err := recipes.Ignore(err, zk.ErrNoNode); err != nil {
			return err
		}
	}
}

func (l *goLock) enqueue() (node string, err error) {
	for range goTries {
		if node, err = l.createProtected(); !errors.Is(err, zk.ErrNoNode) {
			break
		}
		if err := probePath(l.c, l.dir, zk.FlagPersistent); err != nil {
			return "", err
		}
	}
	return node, err
}

// createProtected is Conn.CreateProtectedEphemeralSequential.
func (l *goLock) createProtected() (node string, err error) {
	prefix := l.dir + "/_c_" + l.c.GUID()
	for range goTries {
		node, err = l.c.Create(prefix+"-lock-", nil, zk.FlagEphemeralSequential)
		if errors.Is(err, zk.ErrConnectionClosed) {
			found, err := l.c.Survey(prefix, recipes.ByPrefix)
			if err != nil {
				return "", err
			}
			if !found.Missing {
				return l.dir + "/" + found.Name, nil
			}
		} else if !errors.Is(err, zk.ErrSessionExpired) {
			break
		}
	}
	return node, err
}

// goRule finds the next lower number. Count is set if some name has no number,
// and Missing if all the lower ones are negative, as they can be after an overflow.
func goRule(names []string, own string) (ahead recipes.Answer) {
	mine, _ := goNumber(own)
	nearest, first := -1, true
	for _, name := range names {
		n, err := goNumber(name)
		if err != nil {
			return recipes.Answer{Count: 1}
		}
		first = first && n >= mine
		if nearest < n && n < mine {
			ahead.Name, nearest = name, n
		}
	}
	ahead.Missing = !first && ahead.Name == ""
	return ahead
}

func goNumber(name string) (int, error) {
	if strings.Contains(name, "lock-") {
		return strconv.Atoi(queue.TextAfter("lock-", name))
	}
	return strconv.Atoi(queue.TextAfter("__", name))
}

func (l *goLock) Release() error {
	if l.held == "" {
		return zk.ErrNotLocked
	}
	err := l.c.Delete(l.held, -1)
	if err == nil {
		l.held = ""
	}
	return err
}
