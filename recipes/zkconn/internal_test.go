package zkconn

import (
	"io"
	"log"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

type reading struct {
	state   zk.State
	session int64
}

func (r reading) State() zk.State             { return r.state }
func (r reading) SessionID() int64            { return r.session }
func (reading) sessionTimeout() time.Duration { return time.Minute }

func TestTheClientSeesPastDroppedEvents(t *testing.T) {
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
		c := &Client{conn: test.now, events: events}
		c.status.Set(true, 1)
		h := newHost(c, *client.ProfileOf(recipes.Go))
		h.activate()
		h.catchUp()
		c.refresh()
		h.catchUp()
		if up, session := h.driver.Up(), h.process.Handle().SessionID(); up != test.up || c.status.Breaks != test.breaks || session != test.now.session {
			t.Errorf("%s: up is %v in session %d, after %d breaks", test.name, up, session, c.status.Breaks)
		}
		h.stop(ErrClosed)
		c.pool.Close()
	}
}

// This fails if go-zookeeper renames the field.
func TestTheSessionTimeoutIsRead(t *testing.T) {
	refuse := func(_, _ string, _ time.Duration) (net.Conn, error) { return nil, net.ErrClosed }
	synctest.Test(t, func(t *testing.T) {
		conn, _, err := zk.Connect([]string{"127.0.0.1:1"}, 7*time.Second, zk.WithDialer(refuse), zk.WithLogger(log.New(io.Discard, "", 0)))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if got := (settings{conn}).sessionTimeout(); got != 7*time.Second {
			t.Errorf("got %v", got)
		}
	})
}
