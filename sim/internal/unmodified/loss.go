package unmodified

import (
	"context"
	"slices"
)

// loss is a recipes.Signal made of a channel that is closed, or sent on.
type loss struct {
	channel <-chan struct{}
	fired   bool
	// dismiss ends the goroutine that waits on the channel.
	dismiss context.CancelFunc
}

func (l *loss) Fired() bool {
	select {
	case <-l.channel:
		l.fired = true
	default:
	}
	return l.fired
}

// awaitsLoss reports whether the client holds the lock, and has a lost signal that it has yet to hear.
func (c *goClient) awaitsLoss() bool {
	return c.loss != nil && !c.loss.fired && slices.Contains(c.run.holders, c.ID)
}

func (c *goClient) watchLoss(channel <-chan struct{}) {
	if old := c.loss; old != nil && old.channel == channel && !old.Fired() {
		return
	} else if old != nil && !c.run.check.Recipe.Reentrant {
		old.dismiss()
	}
	ctx, dismiss := context.WithCancel(c.run.ctx)
	l := &loss{channel: channel, dismiss: dismiss}
	c.loss = l
	if channel == nil {
		return
	}
	c.run.pace.syncClock()
	go func() {
		select {
		case <-channel:
			c.post(func() {
				l.fired = true
				c.wake()
			})
		case <-ctx.Done():
		}
	}()
}

// wakeOnLoss ends the holds whose signals have fired, before another can begin.
func (r *run) wakeOnLoss() {
	for _, c := range r.clients {
		if c.loss != nil && !c.loss.fired && !c.machine.Node.Clock.Frozen() && c.loss.Fired() {
			c.wake()
		}
	}
}
