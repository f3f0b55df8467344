package ensemble_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/wiretest"
)

// TestConformanceOverSockets replays every case on the ensemble as it is served, with the
// recording's own tick. The cases run side by side, since one waits seconds for an expiry.
func TestConformanceOverSockets(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits in real time")
	}
	t.Parallel()
	recorded := readRecording(t)
	s := scenario.Default()
	s.Servers, s.Timing.Tick = recorded.Servers, time.Duration(recorded.TickTimeMs)*time.Millisecond
	var cases sync.WaitGroup
	for _, c := range recorded.Cases {
		cases.Go(func() {
			t.Run(c.Name, func(t *testing.T) {
				v := servedVenue{t, wiretest.Serve(t, s, nil).Addresses()}
				if wiretest.Status(v.addresses[recorded.Leader-1], "Mode") != "leader" {
					t.Fatalf("%v does not lead", recorded.Leader)
				}
				conform(t, c, v)
			})
		})
	}
	cases.Wait()
}

type servedVenue struct {
	t         *testing.T
	addresses []string
}

// awaitExpiry watches for the next txn, since to ask after the session would keep it alive.
func (v servedVenue) awaitExpiry(_ znode.SessionID, limit time.Duration) bool {
	before := wiretest.Status(v.addresses[0], "Zxid")
	return waittest.Within(limit, func() bool { return wiretest.Status(v.addresses[0], "Zxid") != before })
}

func (v servedVenue) dial(server ensemble.ID, hello ensemble.Hello, earlier connection) (connection, znode.Code) {
	packet := jute.Hello{Seen: hello.Seen, Timeout: hello.Timeout, Session: hello.Session}
	if hello.Resume {
		packet.Password = earlier.(servedConnection).Password
	}
	conn, err := zkraw.Dialer{}.Dial(v.t.Context(), v.addresses[server-1], packet)
	if errors.Is(err, zkraw.ErrExpired) {
		return nil, znode.SessionExpired
	} else if hasClosed(err) {
		return nil, znode.ConnectionLoss
	}
	v.t.Cleanup(conn.Close)
	return servedConnection{conn}, znode.OK
}

type servedConnection struct{ *zkraw.Conn }

func (c servedConnection) granted() (znode.SessionID, time.Duration) { return c.Session, c.Timeout }
func (c servedConnection) drop()                                     { c.Close() }

func (c servedConnection) do(request znode.Request) (znode.Reply, []znode.Event) {
	return c.await(c.Send(request))
}

// events needs only a ping's round trip: with no latency, every server has applied a write before the next packet is read.
func (c servedConnection) events() []znode.Event {
	_, events := c.await(c.Ping())
	return events
}

func (c servedConnection) await(err error) (_ znode.Reply, events []znode.Event) {
	for !hasClosed(err) {
		var reply *jute.Reply
		switch reply, err = c.Receive(); {
		case err != nil:
		case reply.Refusal != 0:
			panic(reply.Refusal)
		case reply.Xid == jute.XidEvent:
			events = append(events, reply.Event)
		default:
			return reply.Reply, events
		}
	}
	return znode.Reply{Err: znode.ConnectionLoss}, events
}

// hasClosed panics at any other error, such as a timeout, since that is no answer to compare.
func hasClosed(err error) bool {
	closings := []error{nil, io.EOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE}
	if !slices.ContainsFunc(closings, func(closing error) bool { return errors.Is(err, closing) }) {
		panic(err)
	}
	return err != nil
}
