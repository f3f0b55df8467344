package client

import "github.com/zksim/zksim/recipes"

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
