// Package queue has the pieces that locks built on a queue of sequential nodes share.
package queue

import (
	"errors"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// ErrNotHeld is the error of a release without a hold.
var ErrNotHeld = errors.New("the lock is not held")

// WholeName is the key that sorts names as they are.
func WholeName(name string) string { return name }

// TextAfter is what follows the last marker in name, or else the whole name.
func TextAfter(marker, name string) string {
	after := name
	// Only the forward search is vectorised.
	for i := strings.Index(name, marker); i >= 0; i = strings.Index(name, marker) {
		after, name = name[i+len(marker):], name[i+1:]
	}
	return after
}

// Predecessor finds the name just before own when names are sorted by key.
// Names whose key is empty do not compete. The sort is stable, as those of the
// libraries are, so equal keys keep the order of the listing.
func Predecessor(names []string, own string, key func(name string) string) recipes.Answer {
	answer, ownKey, nearest := recipes.Answer{Missing: true}, key(own), ""
	for _, name := range names {
		if name == own {
			answer.Missing = false
		} else if k := key(name); k != "" && k >= nearest && (k < ownKey || k == ownKey && answer.Missing) {
			answer.Name, nearest = name, k
		}
	}
	if answer.Missing {
		return recipes.Answer{Missing: true}
	}
	return answer
}

// BySequence is the usual rule: wait for the next lower sequence number.
func BySequence(names []string, own string) recipes.Answer {
	return Predecessor(names, own, znode.SequenceDigits)
}

// ByPrefix finds a name that starts with prefix, to recover from a lost create reply.
func ByPrefix(names []string, prefix string) recipes.Answer {
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			return recipes.Answer{Name: name}
		}
	}
	return recipes.Answer{Missing: true}
}

// MakePath creates path and its missing ancestors with these flags.
func MakePath(c recipes.Client, path string, flags int32) error {
	_, err := c.Create(path, nil, flags)
	if slash := strings.LastIndexByte(path, '/'); errors.Is(err, zk.ErrNoNode) && slash > 0 {
		if err = MakePath(c, path[:slash], flags); err == nil {
			_, err = c.Create(path, nil, flags)
		}
	}
	return Ignore(err, zk.ErrNodeExists)
}

// ProbePath is MakePath as Curator and go-zookeeper do it: from the top down,
// asking whether each node exists before creating it.
func ProbePath(c recipes.Client, path string, flags int32) error {
	for end := 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		exists, _, err := c.Exists(path[:end])
		if err == nil && !exists {
			_, err = c.Create(path[:end], nil, flags)
		}
		if err := Ignore(err, zk.ErrNodeExists); err != nil {
			return err
		}
	}
	return nil
}

// Ignore returns err, unless it is the harmless one.
func Ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
