package gozk

import "github.com/go-zookeeper/zk"

// Status is what is known of a go-zookeeper connection. go-zookeeper drops events when
// its channel is full, so an event can only take the connection down. It comes up, and
// its session changes, through Set.
//
// A break whose events are all dropped, and that resumes the same session before
// the next Set, goes unseen. That is safe, since its nodes and watches survive.
type Status struct {
	// Breaks counts the times that the connection has gone down, and so names the current one.
	Breaks int

	up      bool
	session int64
	// dials counts the attempts to connect. Those beyond dialsAtBreak came after the last break.
	dials, dialsAtBreak int
}

// Drop takes the connection down.
func (s *Status) Drop() {
	if s.up {
		s.up, s.Breaks, s.dialsAtBreak = false, s.Breaks+1, s.dials
	}
}

// Hear takes one of go-zookeeper's events.
func (s *Status) Hear(event zk.Event) {
	if event.Type == zk.EventSession && event.State != zk.StateHasSession {
		s.Drop()
		if event.State == zk.StateConnecting {
			s.dials++
		}
	}
}

// Set takes a reading of the connection, which must be newer than every event heard so far.
func (s *Status) Set(up bool, session int64) {
	if !up || session != s.session {
		s.Drop()
	}
	s.up, s.session = up, session
}
