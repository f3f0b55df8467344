package zoo

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// doubleHolds are the bugs in which a client believes in a hold that it lacks.
func doubleHolds() []entry {
	return []entry{{
		name: "adopts-dying-node", summary: "GUID recovery adopts the previous session's node (CURATOR-498)",
		property: history.Exclusion, adjust: on(recipes.Curator),
		change: func(s *queue.Steps, flawed bool) {
			verify := s.Verify
			s.Verify = func(l *queue.Lock) error {
				if !flawed || !l.Claim.Recovered {
					return verify(l)
				}
				_, err := l.Inspect() // whoever owns it
				return err
			}
		},
	}, {
		name: "flag-survives-requeue", summary: "a late callback sets the leader flag, and nothing clears it (CURATOR-653)",
		property: history.Exclusion, wrap: leaderLatch,
	}, {
		name: "downgrade", summary: "a downgrade lets a queued writer in (CURATOR-621)",
		property: history.Exclusion, adjust: func(r *recipes.Recipe) { r.Downgrades = true },
		wrap: func(l *queue.Lock, flawed bool) recipes.Lock {
			rw := newReadWrite(l)
			rw.allowDowngrade(flawed)
			return rw
		},
	}, {
		name: "uncounted-reentry", summary: "a second acquire succeeds, and the first release deletes the node (kazoo issue 291)",
		property: history.Exclusion, adjust: func(r *recipes.Recipe) { r.Reentrant = true },
		wrap: func(l *queue.Lock, flawed bool) recipes.Lock {
			if flawed {
				return plain{uncounted{l}}
			}
			return plain{l}
		},
	}}
}

// leaderLatch joins the queue anew after each reconnect, and wins when a flag is
// set. A watch callback checks the old node just before that is deleted.
func leaderLatch(latch *queue.Lock, flawed bool) recipes.Lock {
	s, leads := latch.Steps, false
	verify := s.Verify
	s.Verify = func(l *queue.Lock) error {
		if l.Claim.SessionChanged == nil {
			return verify(l)
		}
		ahead, err := l.Client.Survey(l.Claim.Path, l.Place)
		leads = err == nil && !ahead.Missing && ahead.Name == ""
		return l.Requeue()
	}
	s.Advance = func(l *queue.Lock, limit recipes.Limit) (bool, error) {
		ahead, err := l.Client.Survey(l.Claim.Path, l.Place)
		if l.Doubt(ahead, err) {
			return false, queue.Ignore(err, zk.ErrNoNode)
		}
		if won := ahead.Name == "" || leads && flawed; won {
			leads = false
			return true, nil
		}
		return false, l.Await(l, l.Dir+"/"+ahead.Name, limit)
	}
	return plain{latch}
}

// uncounted knows only whether it is held.
type uncounted struct{ *queue.Lock }

func (l uncounted) Release() error {
	l.Depth = min(l.Depth, 1)
	return queue.Ignore(l.Lock.Release(), queue.ErrNotHeld)
}
