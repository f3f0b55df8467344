package client

import (
	"time"

	"github.com/zksim/zksim/recipes"
)

// Alarm returns the length of a pending timer if it is from After, and else 0.
func (p *Process) Alarm(timerID int) time.Duration {
	for _, timer := range p.timers {
		if timer.ID == timerID && timer.alarm {
			return timer.Duration
		}
	}
	return 0
}

// LimitedBy returns the acquire, if any, whose deadline or cancellation a pending timer is.
func (p *Process) LimitedBy(timerID int) (task int, cancels bool) {
	is := func(signal recipes.Signal) bool {
		timer, ok := signal.(*Timer)
		return ok && timer.ID == timerID
	}
	for _, t := range p.threads {
		if task := t.task(); task != nil && (is(task.limit.Deadline) || is(task.limit.Cancel)) {
			return task.ID, is(task.limit.Cancel)
		}
	}
	return 0, false
}
