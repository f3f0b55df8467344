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

// RestartNumbers deletes dir once every contender has left it, so that its sequence numbers start again.
func RestartNumbers(c recipes.Client, dir string, limit recipes.Limit) error {
	for {
		if err := c.Delete(dir, -1); !errors.Is(err, zk.ErrNotEmpty) {
			return recipes.Ignore(err, zk.ErrNoNode)
		}
		// Another client may have made the directory anew already.
		if _, stat, err := c.Exists(dir); err != nil || nextNumber(stat.Read()) < math.MaxInt32 {
			return err
		}
		pause := c.After(50*time.Millisecond + c.Jitter(time.Second))
		if err := c.Wait(limit, pause); err != nil {
			pause.Stop()
			return err
		}
	}
}

// nextNumber is a directory's next sequence number. Cversion counts both the creation and the deletion of each child.
func nextNumber(dir zk.Stat) uint32 { return uint32(dir.Cversion+dir.NumChildren) / 2 }
