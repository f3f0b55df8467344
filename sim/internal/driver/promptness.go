package driver

import (
	"sync"
	"time"
)

// A process is busy if an answer is later than busyDelay. One that is later than slowDelay may have held up its clients.
const (
	busyDelay = 50 * time.Millisecond
	slowDelay = 200 * time.Millisecond
)

// promptness follows the answers to a process's pings. One that has yet to come counts too, or a process that has stalled would seem prompt.
type promptness struct {
	mu sync.Mutex
	// due is when the next answer should come, and is zero before the first ping.
	due time.Time
	// latest is how late the last answer was, and lag adds up those that were slow.
	latest, lag time.Duration
}

// expectAt comes just after an answer, and says when the next is due.
func (p *promptness) expectAt(due time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = p.overdue(time.Now())
	p.due, p.lag = due, p.lag+ifSlow(p.latest)
}

func (p *promptness) lagAt(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lag + ifSlow(p.overdue(now))
}

func (p *promptness) isBusyAt(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.latest, p.overdue(now)) > busyDelay
}

func (p *promptness) overdue(now time.Time) time.Duration {
	if p.due.IsZero() {
		return 0
	}
	return now.Sub(p.due)
}

func ifSlow(delay time.Duration) time.Duration {
	if delay > slowDelay {
		return delay
	}
	return 0
}
