package locks

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

const kazooMarker = "__lock__"

// Kazoo is the Lock of kazoo 2.8.0, with these extra_lock_patterns.
func Kazoo(extraPatterns ...string) recipes.Recipe {
	rule := kazooRule
	if len(extraPatterns) > 0 {
		rule = func(names []string, own string) recipes.Answer {
			return recipes.Predecessor(names, own, func(name string) string { return kazooKey(name, extraPatterns) })
		}
	}
	return recipes.Recipe{
		Name: "kazoo", Summary: "kazoo's Lock", Profile: recipes.Kazoo,
		Timed: true, Cancellable: true, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			return &kazoo{c: c, dir: path, prefix: path + "/" + c.GUID() + kazooMarker, rule: rule}, nil
		},
	}
}

func kazooRule(names []string, own string) recipes.Answer {
	return recipes.Predecessor(names, own, func(name string) string { return kazooKey(name, nil) })
}

// kazooKey is the number, as text, of a name that ends in one of the patterns and a number.
func kazooKey(name string, extraPatterns []string) string {
	number := znode.SequenceDigits(name)
	rest := name[:len(name)-len(number)]
	matches := func(pattern string) bool { return number != "" && strings.HasSuffix(rest, pattern) }
	if matches(kazooMarker) || slices.ContainsFunc(extraPatterns, matches) {
		return number
	}
	rest, negative := strings.CutSuffix(rest, "-")
	if negative && (matches(kazooMarker) || slices.ContainsFunc(extraPatterns, matches)) {
		return "-" + number
	}
	return ""
}

func kazooWithGoPattern() recipes.Recipe {
	recipe := Kazoo("-lock-")
	recipe.Name, recipe.Summary = "kazoo-go", `kazoo's Lock with extra_lock_patterns=["-lock-"]`
	return recipe
}

type kazoo struct {
	c   recipes.Client
	dir string
	// prefix serves every acquire of this handle.
	prefix string
	rule   recipes.Rule

	node                         string
	hasPath, triedCreate, isHeld bool
}

// errKazooRetry stands for kazoo's ForceRetryError.
var errKazooRetry = errors.New("the lock's own node is gone")

// retry is KazooRetry with no bound on the tries.
func (l *kazoo) retry(deadline recipes.Signal, f func() error) error {
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, time.Minute) {
		if err := f(); !recipes.IsTransient(err) && !errors.Is(err, errKazooRetry) {
			return err
		}
		pause := l.c.After(delay*6/10 + l.c.Jitter(delay*8/10))
		if err := l.c.Wait(recipes.Limit{Deadline: deadline}, pause); err != nil {
			pause.Stop()
			return err
		}
	}
}

func (l *kazoo) Acquire(limit recipes.Limit) error {
	wasHeld := l.isHeld
	err := l.retry(limit.Deadline, func() error { return l.tryAcquire(limit) })
	if err == nil {
		l.isHeld = true
	} else if !wasHeld {
		l.cleanUp()
	}
	return err
}

func (l *kazoo) tryAcquire(limit recipes.Limit) error {
	if l.isHeld {
		return errKazooRetry
	}
	if err := l.enqueue(); err != nil {
		return err
	}
	for {
		if limit.Cancel != nil && limit.Cancel.Fired() {
			return recipes.ErrCancelled
		}
		ahead, err := l.c.Survey(l.node, l.rule)
		switch {
		case err != nil:
			return err
		case ahead.Missing:
			return errKazooRetry
		case ahead.Name == "":
			return nil
		}
		sessionChanged := l.c.SessionW()
		_, _, watch, err := l.c.GetW(l.dir + "/" + ahead.Name)
		if err == nil {
			err = l.c.Wait(limit, watch, sessionChanged)
		}
		if err := recipes.Ignore(err, zk.ErrNoNode); err != nil {
			return err
		}
	}
}

// enqueue adopts a node of this handle if there is one, whatever session made it.
func (l *kazoo) enqueue() (err error) {
	if !l.hasPath {
		if err := probePath(l.c, l.dir, zk.FlagPersistent); err != nil {
			return err
		}
		l.hasPath = true
	}
	var node string
	if l.triedCreate {
		if node, err = l.findNode(); err != nil {
			return err
		}
	}
	l.triedCreate = true
	if node == "" {
		if node, err = l.c.Create(l.prefix, nil, zk.FlagEphemeralSequential); err != nil {
			return err
		}
	}
	l.node = node
	return nil
}

func (l *kazoo) findNode() (string, error) {
	found, err := l.c.Survey(l.prefix, recipes.ByPrefix)
	if err != nil || found.Missing {
		return "", err
	}
	return l.dir + "/" + found.Name, nil
}

// cleanUp makes one try, and prefers the last node that it knew, even that of an earlier acquire.
func (l *kazoo) cleanUp() {
	node := l.node
	if node == "" {
		node, _ = l.findNode()
	}
	if node != "" {
		_ = l.c.Delete(node, -1)
	}
}

func (l *kazoo) Release() error {
	if !l.isHeld {
		return nil
	}
	err := l.retry(nil, func() error { return recipes.Ignore(l.c.Delete(l.node, -1), zk.ErrNoNode) })
	if err == nil {
		l.isHeld, l.node = false, ""
	}
	return err
}
