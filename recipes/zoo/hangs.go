package zoo

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// hangs are the lost wake-ups and deadlocks.
func hangs() []entry {
	return []entry{{
		name: "predecessor-gone", summary: "the predecessor goes between list and watch, and the wait goes on (Helix PR 44)",
		property: history.Progress,
		change: func(s *steps, flawed bool) {
			if !flawed {
				return
			}
			s.await = func(l *lock, path string, limit recipes.Limit) error {
				_, _, watch, err := l.c.ExistsW(path)
				if err != nil {
					return err
				}
				return l.c.Wait(limit, watch, l.node)
			}
		},
	}, {
		name: "deaf-to-reconnect", summary: "a waiter listens only to a watch that the connection took with it (kazoo 0937c79)",
		property: history.Progress, adjust: on(recipes.Kazoo),
		change: func(s *steps, flawed bool) {
			if flawed {
				s.await = awaitNodeEventOnly
			}
		},
	}, {
		name: "reader-waits-for-later-writer", summary: "a reader picks the last writer, even one behind it (kazoo issue 649)",
		property: history.Progress,
		wrap: func(l *lock, flawed bool) recipes.Lock {
			rw := newReadWrite(l)
			if flawed {
				rw.reader.order = lastWriter
			}
			return rw
		},
	}, {
		name: "missing-directory", summary: "the listing after a reconnect ignores NoNode (CURATOR-724)",
		property: history.Progress,
		change: func(s *steps, flawed bool) {
			s.dirFlags, s.guard = zk.FlagContainer, "/"
			s.verify = func(l *lock) error {
				_, err := l.c.Survey(l.node.Path, l.order)
				if flawed && errors.Is(err, zk.ErrNoNode) {
					recipes.Await(l.c, l.c.SessionW())
					return nil
				}
				return verify(l)
			}
		},
	}, {
		name: "raised-limit", summary: "a semaphore's limit rises, and no waiter is woken (CURATOR-75)",
		property: history.Progress, wrap: newRisingSemaphore,
		adjust: func(r *recipes.Recipe) { r.Permits, r.NoHerd = raisedLimit, false },
	}}
}

func awaitNodeEventOnly(l *lock, path string, limit recipes.Limit) error {
	_, _, watch, err := l.c.GetW(path)
	for ; err == nil; watch = watch.Next() {
		if err = l.c.Wait(limit, watch); err == nil && watch.Event().Type != zk.EventSession {
			break
		}
	}
	return recipes.Ignore(err, zk.ErrNoNode)
}

const raisedLimit = 2

// newRisingSemaphore starts with a limit of zero. From any other, a holder's
// release would end the hang, and it would only be a delay.
func newRisingSemaphore(l *lock, flawed bool) recipes.Lock {
	shared := &sharedLimit{}
	l.variant, l.advance = shared, advanceBelowLimit
	l.c.Go(func() { // the listener on the shared limit
		l.c.Sleep(100 * time.Millisecond)
		shared.permits = raisedLimit
		if !flawed {
			shared.raised.Fire()
		}
	})
	return bare{l}
}

type sharedLimit struct {
	permits int
	raised  recipes.Latch
}

func advanceBelowLimit(l *lock, limit recipes.Limit) (bool, error) {
	shared := l.variant.(*sharedLimit)
	ahead, watch, err := l.c.SurveyW(l.node.Path, countAhead)
	switch {
	case l.mustVerify(ahead, err):
		return false, recipes.Ignore(err, zk.ErrNoNode)
	case ahead.Count < shared.permits:
		return true, nil
	}
	shared.raised.Reset()
	return false, l.c.Wait(limit, watch, l.node, &shared.raised)
}

func countAhead(names []string, own string) recipes.Answer {
	answer := recipes.Answer{Missing: true}
	for _, name := range names {
		answer.Missing = answer.Missing && name != own
		if znode.SequenceDigits(name) < znode.SequenceDigits(own) {
			answer.Count++
		}
	}
	return answer
}
