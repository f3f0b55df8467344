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

func (g *guest) watchLoss(channel <-chan struct{}) {
	if old := g.loss; old != nil && old.channel == channel && !old.Fired() {
		return
	} else if old != nil && !g.visit.check.Recipe.Reentrant {
		old.dismiss()
	}
	ctx, dismiss := context.WithCancel(g.visit.ctx)
	l := &loss{channel: channel, dismiss: dismiss}
	g.loss = l
	if channel == nil {
		return
	}
	g.visit.pace.stir()
	go func() {
		select {
		case <-channel:
			g.post(func() {
				l.fired = true
				g.host.Wake()
			})
		case <-ctx.Done():
		}
	}()
}

// wakeLosers ends the holds whose signals have fired, before another can begin.
func (v *visit) wakeLosers() {
	for _, g := range v.guests {
		if g.loss != nil && !g.loss.fired && !g.host.Node.Clock.Frozen() && g.loss.Fired() {
			g.host.Wake()
		}
	}
}
