package zoo

import (
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// doubleHolds are the bugs in which a client believes in a hold that it lacks.
func doubleHolds() []entry {
	return []entry{{
		name: "adopts-dying-node", summary: "GUID recovery adopts the previous session's node (CURATOR-498)",
		property: history.Exclusion, adjust: on(recipes.Curator),
		change: func(s *steps, flawed bool) {
			s.verify = func(l *lock) error {
				if !flawed || !l.node.Recovered {
					return verify(l)
				}
				_, err := l.watchNode() // whoever owns it
				return err
			}
		},
	}, {
		name: "flag-survives-requeue", summary: "a late callback sets the leader flag, and nothing clears it (CURATOR-653)",
		property: history.Exclusion, wrap: leaderLatch,
	}, {
		name: "downgrade", summary: "a downgrade lets a queued writer in (CURATOR-621)",
		property: history.Exclusion, adjust: func(r *recipes.Recipe) { r.Downgrades = true },
		wrap: func(l *lock, flawed bool) recipes.Lock {
			rw := newReadWrite(l)
			rw.allowDowngrade(flawed)
			return rw
		},
	}, {
		name: "uncounted-reentry", summary: "a second acquire succeeds, and the first release deletes the node (kazoo issue 291)",
		property: history.Exclusion, adjust: func(r *recipes.Recipe) { r.Reentrant = true },
		wrap: func(l *lock, flawed bool) recipes.Lock {
			if flawed {
				return bare{uncounted{l}}
			}
			return bare{l}
		},
	}}
}

// leaderLatch joins the queue anew after each reconnect, and wins when a flag is
// set. A watch callback checks the old node just before that is deleted.
func leaderLatch(latch *lock, flawed bool) recipes.Lock {
	latch.variant, latch.verify, latch.advance = &leaderFlag{trusted: flawed}, checkAndRequeue, advanceByFlag
	return bare{latch}
}

type leaderFlag struct{ set, trusted bool }

func checkAndRequeue(l *lock) error {
	if l.node.sessionChanged == nil {
		return verify(l)
	}
	ahead, err := l.c.Survey(l.node.Path, l.order)
	l.variant.(*leaderFlag).set = err == nil && !ahead.Missing && ahead.Name == ""
	return l.startOver()
}

func advanceByFlag(l *lock, limit recipes.Limit) (bool, error) {
	flag := l.variant.(*leaderFlag)
	won, err := l.listAndWait(flag.set && flag.trusted, limit)
	flag.set = flag.set && !won
	return won, err
}

// uncounted knows only whether it is held.
type uncounted struct{ *lock }

func (l uncounted) Release() error {
	l.holds = min(l.holds, 1)
	return recipes.Ignore(l.lock.Release(), queue.ErrNotHeld)
}
