package localzk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

// These tests put plain sockets in the place of servers 1 and 2. Server 1 is the caller.
var out, back = route{1, 2}, route{2, 1}

const (
	patience = time.Minute
	// quiet is how long nothing must arrive for it to count as held.
	quiet = 30 * time.Millisecond
)

type wiring struct {
	*network
	t      testing.TB
	callee *net.TCPListener
}

func newWiring(t testing.TB) wiring {
	callee := must(listen())
	w := wiring{newNetwork(), t, callee}
	t.Cleanup(func() {
		w.close()
		shut(callee)
	})
	p := port{number: portOf(callee)}
	servers := []*server{{id: 1, quorum: p, election: p}, {id: 2, quorum: p, election: p}}
	for _, s := range servers {
		must(w.view(s, servers))
	}
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w wiring) dial(number int) net.Conn {
	conn := must(net.Dial("tcp", port{number: number}.address()))
	w.t.Cleanup(func() { shut(conn) })
	return conn
}

func (w wiring) accept() net.Conn {
	_ = w.callee.SetDeadline(time.Now().Add(patience))
	conn := must(w.callee.Accept())
	w.t.Cleanup(func() { shut(conn) })
	return conn
}

func (w wiring) connect() (caller, callee net.Conn) {
	return w.dial(w.proxies[out].quorum), w.accept()
}

func send(conn net.Conn, text string) { must(io.WriteString(conn, text)) }

func (w wiring) expect(conn net.Conn, want string) {
	w.t.Helper()
	got := make([]byte, len(want))
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		w.t.Fatalf("read %.50q, %v; want %.50q", got, err, want)
	}
}

func (w wiring) expectError(conn net.Conn, within time.Duration, want error) {
	w.t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(within))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
		w.t.Fatalf("read gave %v, want %v", err, want)
	}
}

func (w wiring) expectSilence(conn net.Conn) {
	w.t.Helper()
	w.expectError(conn, quiet, os.ErrDeadlineExceeded)
}

func TestAHoldStopsOneDirectionAndTheEndOfItsStream(t *testing.T) {
	for _, way := range []route{out, back} {
		w := newWiring(t)
		sender, receiver := w.connect()
		if way == back {
			sender, receiver = receiver, sender
		}
		w.set(way, Link{Held: true})
		send(sender, "held")
		send(receiver, "free")
		w.expect(sender, "free")
		shut(sender)
		for range 3 { // nor does writing to the closed end give it away
			send(receiver, "lost")
			w.expectSilence(receiver)
		}
		w.set(way, Link{})
		w.expect(receiver, "held")
		w.expectError(receiver, patience, io.EOF)
	}
}

func TestAHoldKeepsBackNewConnections(t *testing.T) {
	w := newWiring(t)
	w.set(out, Link{Held: true})
	send(w.dial(w.proxies[out].quorum), "hello")
	_ = w.callee.SetDeadline(time.Now().Add(quiet))
	if _, err := w.callee.Accept(); err == nil {
		t.Fatal("the callee was dialled")
	}
	w.set(out, Link{})
	w.expect(w.accept(), "hello")
}

func TestAResetBreaksAndRefusesConnectionsFromEitherSide(t *testing.T) {
	for _, way := range []route{out, back} {
		w := newWiring(t)
		caller, callee := w.connect()
		send(caller, "up")
		w.expect(callee, "up")
		w.set(way, Link{Reset: true})
		w.expectError(caller, patience, syscall.ECONNRESET)
		w.expectError(callee, patience, syscall.ECONNRESET)
		// The reset may come in time to fail the dial.
		if conn, err := net.Dial("tcp", port{number: w.proxies[out].quorum}.address()); err == nil {
			w.expectError(conn, patience, syscall.ECONNRESET)
			shut(conn)
		}

		w.set(way, Link{})
		caller, callee = w.connect()
		send(caller, "healed")
		w.expect(callee, "healed")
	}
}

func TestADelayHoldsOneDirectionUntilItIsLifted(t *testing.T) {
	w := newWiring(t)
	caller, callee := w.connect()
	w.set(out, Link{Delay: time.Hour})
	send(caller, "slow")
	send(callee, "quick")
	w.expect(caller, "quick")
	w.expectSilence(callee)
	w.set(out, Link{})
	w.expect(callee, "slow")
}

// If each waited its turn, these hundreds of reads would run out of patience.
func TestADelayDoesNotLimitThroughput(t *testing.T) {
	w := newWiring(t)
	caller, callee := w.connect()
	w.set(out, Link{Delay: 100 * time.Millisecond})
	data := bytes.Repeat([]byte("0123456"), 4<<20)
	w.workers.Go(func() { _, _ = caller.Write(data) })
	w.expect(callee, string(data))
}

func TestAHelloNamesTheProxyForDiallingBack(t *testing.T) {
	hello := func(address string) string {
		return string(binary.BigEndian.AppendUint32([]byte("version.serverid"), uint32(len(address)))) + address
	}
	w := newWiring(t)
	send(w.dial(w.proxies[out].election), hello("the caller's own port")+"vote")
	w.expect(w.accept(), hello(w.electionProxy(back).address())+"vote")
}

// BenchmarkDelay reports how long a byte takes over a link, which is best set against 0s.
func BenchmarkDelay(b *testing.B) {
	for _, delay := range []time.Duration{0, 500 * time.Microsecond, 2500 * time.Microsecond, 20 * time.Millisecond} {
		b.Run(delay.String(), func(b *testing.B) {
			w := newWiring(b)
			caller, callee := w.connect()
			w.set(out, Link{Delay: delay})
			var excess []time.Duration
			for b.Loop() {
				sent := time.Now()
				send(caller, "x")
				w.expect(callee, "x")
				excess = append(excess, time.Since(sent)-delay)
			}
			slices.Sort(excess)
			b.ReportMetric(float64(excess[len(excess)/2].Microseconds()), "median-µs-over")
		})
	}
}
