package unmodified

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/remote"
)

func (g *guest) lineOf(wire *remote.Line) *line {
	return g.lines[slices.IndexFunc(g.lines, func(l *line) bool { return l.Line == wire })]
}

// Sending implements remote.Tap.
func (g *guest) Sending(wire *remote.Line, call *znode.Call) time.Duration {
	l, p := g.lineOf(wire), g.host.Process()
	call.Caller = znode.Caller{Client: g.host.ID, Conn: l.number}
	switch call.Op {
	case znode.CreateSession, znode.ResumeSession:
		l.asked = call.Session
		return 0
	case znode.CloseSession:
		g.ended = append(g.ended, l.Session)
		return 0
	case znode.SetWatches:
		if watches := call.Watches; watches != nil { // go-zookeeper lists them in the order of a map
			slices.Sort(watches.Data)
			slices.Sort(watches.Exist)
			slices.Sort(watches.Child)
		}
		return 0
	default:
	}
	if p == nil {
		return 0
	}
	call.Caller = p.Observe(&call.Request, g.gaveUp)
	call.Caller.Conn, l.unanswered = l.number, append(l.unanswered, call.Caller.Call)
	g.visit.wrote = g.visit.wrote || call.Op.IsWrite()
	gap := g.host.Gap(call.Op)
	if g.visit.run.Reach(call, faults.Before) {
		gap++ // let the fault take hold first
	}
	return gap
}

// Received implements remote.Tap.
func (g *guest) Received(wire *remote.Line, m *ensemble.Message) {
	l, lag := g.lineOf(wire), time.Duration(0)
	switch {
	case m.Kind == ensemble.Connected && m.Timeout == 0:
		g.tellExpired(l)
		return
	case m.Kind == ensemble.Connected:
		g.link.State, g.link.Session, g.link.Server = engine.Connected, m.Session, l.Server
		g.visit.granted = max(g.visit.granted, m.Timeout)
		g.host.Feed(client.Input{Kind: client.Connected, Session: m.Session, Timeout: m.Timeout})
	case m.Kind == ensemble.Notification:
		g.host.Feed(client.Input{Kind: client.Notified, Event: m.Event})
		lag = g.host.Lag(false)
	case m.Kind == ensemble.Response && m.Call.Caller.Call != 0:
		l.unanswered = l.unanswered[1:]
		in := client.Input{Kind: client.Replied, ID: m.Call.Caller.Call, Err: m.Call.Reply.Err, Session: l.Session}
		if in.Err.Answered() {
			in.Reply = &m.Call.Reply
		}
		g.host.Feed(in)
		lag = g.host.Lag(g.visit.run.Reach(m.Call, faults.Replied))
	}
	l.intake.passAfter(lag)
}

// tellExpired waits a little in real time. An acquire that has won, and is only
// slow to return, must not look like one that succeeds although it has been told.
func (g *guest) tellExpired(l *line) {
	var lag time.Duration
	if g.visit.run.RealTime {
		lag = 250 * time.Millisecond
	}
	g.visit.run.Loop.After(lag, func() {
		g.ended = append(g.ended, l.asked)
		g.host.Feed(client.Input{Kind: client.Expired})
	})
	l.intake.passAfter(lag + 1)
}

// Ended implements remote.Tap.
func (g *guest) Ended(wire *remote.Line) {
	l := g.lineOf(wire)
	l.intake.passAfter(1)
	g.lines = slices.DeleteFunc(g.lines, func(other *line) bool { return other == l })
	if !g.Uses(g.link.Session) {
		g.link.State = engine.Greeting
	}
	if l.Session != 0 && !g.KnowsEnded(l.Session) {
		g.host.Feed(client.Input{Kind: client.Disconnected})
	}
	for _, id := range l.unanswered {
		g.host.Feed(client.Input{Kind: client.Replied, ID: id, Err: znode.ConnectionLoss})
	}
}
