// Package queue has what the built-in locks and the zoo share, and most locks do not need.
package queue

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
)

// ErrNotHeld is the error of a release without a hold.
var ErrNotHeld = errors.New("the lock is not held")

// WholeName is the key that sorts names as they are.
func WholeName(name string) string { return name }

// TextAfter is what follows the last marker in name, or else the whole name.
func TextAfter(marker, name string) string {
	after := name
	// strings.Index is vectorised, and strings.LastIndex is not.
	for i := strings.Index(name, marker); i >= 0; i = strings.Index(name, marker) {
		after, name = name[i+len(marker):], name[i+1:]
	}
	return after
}

// Overflowed reports whether a node's sequence number is useless for ordering.
// When a directory runs out of numbers, ZooKeeper repeats the last one or goes negative.
func Overflowed(node *recipes.Node) bool {
	number := node.Path[len(node.Prefix):]
	return number == "2147483647" || number[0] == '-'
}

// RestartNumbers makes dir anew once every contender has left it, so that its sequence numbers start again.
func RestartNumbers(c recipes.Client, dir string, limit recipes.Limit) error {
	for {
		// Another client may have made the directory anew already.
		data, stat, err := c.Get(dir)
		if err != nil || nextNumber(stat.Read()) < math.MaxInt32 {
			return recipes.Ignore(err, zk.ErrNoNode)
		}
		if _, err := c.Multi(remake(dir, data, stat.Read().Version)...); !errors.Is(err, zk.ErrNotEmpty) && !errors.Is(err, zk.ErrBadVersion) {
			return recipes.Ignore(err, zk.ErrNoNode)
		}
		pause := c.After(50*time.Millisecond + c.Jitter(time.Second))
		if err := c.Wait(limit, pause); err != nil {
			pause.Stop()
			return err
		}
	}
}

// remake replaces an empty directory. The new one is brought up to the old one's version, which keeps lost creates out
// (see recipes.Node). Past mostSets the multi could grow too large, and a version that far back is as good.
func remake(dir string, data []byte, version int32) []recipes.Op {
	const mostSets = 1000
	ops := []recipes.Op{{Kind: recipes.OpDelete, Path: dir, Version: version}, {Kind: recipes.OpCreate, Path: dir}}
	for range version % mostSets {
		ops = append(ops, recipes.Op{Kind: recipes.OpSet, Path: dir, Version: -1})
	}
	ops[len(ops)-1].Data = data
	return ops
}

// nextNumber is a directory's next sequence number. Cversion counts both the creation and the deletion of each child.
func nextNumber(dir zk.Stat) uint32 { return uint32(dir.Cversion+dir.NumChildren) / 2 }
