package client

import (
	"time"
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
