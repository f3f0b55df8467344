package queue

import (
	"errors"
	"math"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
)

// exhausted reports whether the node's number orders nothing: at the end of its
// sequence numbers, ZooKeeper repeats the last one or goes negative.
func (cl *Claim) exhausted() bool {
	number := cl.Path[len(cl.Prefix):]
	return number == "2147483647" || number[0] == '-'
}

// renew leaves the queue, and removes the directory once everyone else has left
// too, so that the numbers start again.
func renew(l *Lock, limit recipes.Limit) error {
	if err := l.Requeue(); err != nil {
		return err
	}
	for c := l.Client; ; {
		if err := c.Delete(l.Dir, -1); !errors.Is(err, zk.ErrNotEmpty) {
			return Ignore(err, zk.ErrNoNode)
		}
		// Someone else may have renewed it already.
		if _, stat, err := c.Exists(l.Dir); err != nil || counter(stat.Read()) < math.MaxInt32 {
			return err
		}
		pause := c.After(50*time.Millisecond + c.Jitter(time.Second))
		if err := c.Wait(limit, pause); err != nil {
			pause.Stop()
			return err
		}
	}
}

// counter works a directory's next sequence number out from its stat, in which
// cversion counts both the creation and the deletion of each child.
func counter(dir zk.Stat) uint32 { return uint32(dir.Cversion+dir.NumChildren) / 2 }
