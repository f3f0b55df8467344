package zkconn

import "github.com/go-zookeeper/zk"

// link is what is known of the connection. go-zookeeper drops events when its
// channel is full, so an event can only take the link down. It comes up, and its
// session changes, by reading the connection itself.
//
// A break whose events are all dropped, and that resumes the same session before
// the next reading, goes unseen. That is safe, since its nodes and watches survive.
type link struct {
	conn interface {
		State() zk.State
		SessionID() int64
	}
	events <-chan zk.Event
	relay  func(zk.Event)

	up, doubted, closed bool
	session             int64
	// breaks counts the times that the link has gone down, and so names a connection.
	breaks int
	// dials counts the attempts to connect.
	dials int
}

func (l *link) drop() {
	if l.up {
		l.up = false
		l.breaks++
	}
}

// hear takes the result of one receive from the event channel.
func (l *link) hear(event zk.Event, open bool) {
	if !open {
		l.closed = true
		l.drop()
		return
	}
	if l.relay != nil {
		l.relay(event)
	}
	if event.Type == zk.EventSession && event.State != zk.StateHasSession {
		l.drop()
		if event.State == zk.StateConnecting {
			l.dials++
		}
	}
}

// refresh brings the link up to date. A reading counts only if no event is
// waiting after it: an older event would later pass for a new break, and a newer
// one may be the only sign that the reading is stale.
func (l *link) refresh() {
	for !l.closed {
		state, session := l.conn.State(), l.conn.SessionID()
		select {
		case event, open := <-l.events:
			l.hear(event, open)
		default:
			up := state == zk.StateHasSession && !l.doubted
			if !up || session != l.session {
				l.drop()
			}
			l.up, l.session = up, session
			return
		}
	}
}
