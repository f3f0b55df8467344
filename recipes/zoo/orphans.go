package zoo

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
)

// orphans are the bugs that leave a node behind.
func orphans() []entry {
	return []entry{{
		name: "error-abandons-node", summary: "an error after the create returns without a delete (go-zookeeper issue 229)",
		property: history.Orphan,
		change: func(s *steps, flawed bool) {
			giveUpAfter(s, 0)
			skipCleanUp(s, flawed, func(l *lock, cause error) bool {
				return l.node.Path != "" && errors.Is(cause, zk.ErrConnectionClosed)
			})
		},
	}, {
		name: "lost-create", summary: "retries run out, and nobody looks for the GUID (CURATOR-45)",
		property: history.Orphan,
		change: func(s *steps, flawed bool) {
			giveUpAfter(s, 2*time.Second)
			skipCleanUp(s, flawed, func(l *lock, cause error) bool {
				return l.node.Unsure && errors.Is(cause, zk.ErrConnectionClosed)
			})
		},
	}, {
		name: "timeout-skips-cleanup", summary: "a wait that times out keeps its node (zk-ruby issue 49)",
		property: history.Orphan,
		change: func(s *steps, flawed bool) {
			skipCleanUp(s, flawed, func(_ *lock, cause error) bool { return errors.Is(cause, recipes.ErrTimeout) })
		},
	}, {
		name: "release-tried-once", summary: "release sends one delete, and ignores its error (Vault issue 4491)",
		property: history.Orphan,
		change: func(s *steps, flawed bool) {
			if flawed {
				s.release = func(l *lock) error {
					_ = l.c.Delete(l.node.Path, -1)
					return nil
				}
			}
		},
	}, {
		name: "close-during-create", summary: "a cancel finds no node recorded yet, and deletes none (CURATOR-18)",
		property: history.Orphan,
		change: func(s *steps, flawed bool) {
			s.enqueue = func(l *lock, limit recipes.Limit) error {
				return l.c.Interruptibly(limit.Cancel, func() error { return enqueue(l, limit) })
			}
			skipCleanUp(s, flawed, func(l *lock, cause error) bool {
				return l.node.Path == "" && errors.Is(cause, recipes.ErrCancelled)
			})
		},
	}}
}

// giveUpAfter fails an acquire whose connection has been gone that long.
func giveUpAfter(s *steps, budget time.Duration) {
	s.reconnect = func(c recipes.Client, limit recipes.Limit) error {
		if c.State() != zk.StateHasSession && budget > 0 {
			timer := c.After(budget)
			defer timer.Stop()
			if err := c.Wait(limit, timer, recipes.When(func() bool { return c.State() == zk.StateHasSession })); err != nil {
				return err
			}
		}
		if c.State() != zk.StateHasSession {
			return zk.ErrConnectionClosed
		}
		return nil
	}
}

// skipCleanUp makes the flawed lock leave its node after some failures.
func skipCleanUp(s *steps, flawed bool, when func(l *lock, cause error) bool) {
	s.abandons = func(l *lock, cause error) bool { return flawed && when(l, cause) }
}
