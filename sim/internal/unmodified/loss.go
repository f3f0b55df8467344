package unmodified

import (
	"context"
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

// awaitsLoss reports whether the thread holds the lock, and has a lost signal that it has yet to hear.
func (t *thread) awaitsLoss() bool {
	return t.loss != nil && !t.loss.fired && t.holds() > 0
}

func (t *thread) watchLoss(channel <-chan struct{}) {
	if old := t.loss; old != nil && old.channel == channel && !old.Fired() {
		return
	} else if old != nil && !t.run.check.Recipe.Reentrant {
		old.dismiss()
	}
	ctx, dismiss := context.WithCancel(t.run.ctx)
	l := &loss{channel: channel, dismiss: dismiss}
	t.loss = l
	if channel == nil {
		return
	}
	t.run.pace.syncClock()
	go func() {
		select {
		case <-channel:
			t.post(func() {
				l.fired = true
				t.wake()
			})
		case <-ctx.Done():
		}
	}()
}

// wakeOnLoss ends the holds whose signals have fired, before another can begin.
func (r *run) wakeOnLoss() {
	for _, t := range r.threads {
		if t.loss != nil && !t.loss.fired && !t.Node.Clock.Frozen() && t.loss.Fired() {
			t.wake()
		}
	}
}
