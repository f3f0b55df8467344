package zkconn

import (
	"testing"

	"github.com/go-zookeeper/zk"
)

type reading struct {
	state   zk.State
	session int64
}

func (r reading) State() zk.State  { return r.state }
func (r reading) SessionID() int64 { return r.session }

func TestLinkSeesPastDroppedEvents(t *testing.T) {
	for _, test := range []struct {
		name   string
		events []zk.State
		now    reading
		up     bool
		breaks int
	}{
		{"nothing happened", nil, reading{zk.StateHasSession, 1}, true, 0},
		{"an old greeting", []zk.State{zk.StateHasSession}, reading{zk.StateHasSession, 1}, true, 0},
		{"a break with no event", nil, reading{zk.StateConnecting, 1}, false, 1},
		{"a new session with no event", nil, reading{zk.StateHasSession, 2}, true, 1},
		{"a break that is over", []zk.State{zk.StateDisconnected, zk.StateConnecting}, reading{zk.StateHasSession, 1}, true, 1},
		{"a greeting that is out of date", []zk.State{zk.StateHasSession}, reading{zk.StateExpired, 0}, false, 1},
	} {
		events := make(chan zk.Event, len(test.events))
		for _, state := range test.events {
			events <- zk.Event{Type: zk.EventSession, State: state}
		}
		l := link{conn: test.now, events: events, up: true, session: 1}
		l.refresh()
		if l.up != test.up || l.breaks != test.breaks || l.session != test.now.session {
			t.Errorf("%s: got %+v", test.name, l)
		}
	}
}
