package wire_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/wiretest"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

var (
	open  = zk.WorldACL(zk.PermAll)
	hello = (&jute.Hello{Timeout: time.Minute}).Append(nil)
	root  = znode.Request{Op: znode.Exists, Path: "/"}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t testing.TB) string { return wiretest.Serve(t, scenario.Default(), nil).Addresses()[0] }

func connect(t testing.TB, address string) *zkraw.Conn {
	t.Helper()
	conn, err := zkraw.Dialer{}.Dial(t.Context(), address, jute.Hello{Timeout: time.Minute})
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func do(t testing.TB, conn *zkraw.Conn, request znode.Request) znode.Reply {
	t.Helper()
	reply, err := conn.Do(request)
	must(t, errors.Join(err, reply.Err.Err()))
	return reply
}

// dial sends bytes on a new connection.
func dial(t *testing.T, address string, sent []byte) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.Write(sent)
	must(t, err)
	return conn.(*net.TCPConn)
}

func hangsUp(conn net.Conn) bool {
	_, err := io.Copy(io.Discard, conn)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

// serveWithLog also returns a function that waits for a line that matches a pattern, and skips those before it.
func serveWithLog(t *testing.T, s scenario.Scenario) (address string, await func(t *testing.T, pattern string)) {
	lines := make(chan string, 1000)
	return wiretest.Serve(t, s, func(line string) { lines <- line }).Addresses()[0], func(t *testing.T, pattern string) {
		t.Helper()
		var skipped []string
		for limit := time.After(patience / 6); ; {
			select {
			case line := <-lines:
				if skipped = append(skipped, line); regexp.MustCompile(pattern).MatchString(line) {
					return
				}
			case <-limit:
				t.Fatalf("no line matches %s: %q", pattern, skipped)
			}
		}
	}
}

func TestTheLogHasEachSessionAndUnreadablePacket(t *testing.T) {
	s := scenario.Default()
	s.Plan = faults.Plan{{Kind: faults.Expire, Client: 2, Step: &faults.Step{Client: 2, Call: faults.Exists, Nth: 1, When: faults.Replied}}}
	address, await := serveWithLog(t, s)
	closed := connect(t, address)
	await(t, fmt.Sprintf(`c1 +opens session %v on s1, with a timeout of 40s$`, closed.Session))
	do(t, closed, znode.Request{Op: znode.CloseSession})
	await(t, fmt.Sprintf(`c1 +session %v is closed$`, closed.Session))

	expired := connect(t, address)
	do(t, expired, root)
	await(t, fmt.Sprintf(`c2 +session %v has expired$`, expired.Session))
	dial(t, address, (&jute.Hello{Timeout: time.Minute, Session: expired.Session, Password: expired.Password}).Append(nil))
	await(t, fmt.Sprintf(`c[2?] +is refused session %v: it has ended`, expired.Session))

	dial(t, address, append(slices.Clip(hello), 0, 0, 0, 1, 0))
	await(t, `c3 +sends what is not a ZooKeeper packet: it is cut off; its connection is closed$`)
	dial(t, address, []byte{0, 32, 0, 0})
	await(t, `c\? +sends what is not a ZooKeeper packet: it claims to have 2097152 bytes`)
}

func TestWhatIsNotModelledIsRefused(t *testing.T) {
	address, await := serveWithLog(t, scenario.Default())
	form := func(opcode jute.Opcode, r znode.Request) *jute.Request {
		r.Op = opcode.Op()
		return &jute.Request{Xid: 1, Form: jute.Form{Opcode: opcode, ACL: open}, Request: r}
	}
	for name, c := range map[string]struct {
		request *jute.Request
		want    jute.Status
		hangUp  bool
		logged  string
	}{
		"an unknown opcode": {form(77, root), jute.Unimplemented, true, "opcode 77 .*is closed"},
		"SASL":              {form(102, root), jute.Unimplemented, true, "SASL .*is closed"},
		"an unknown scheme": {form(jute.OpAuth, znode.Request{Path: "user:secret"}), jute.AuthFailed, true, "a login with AuthFailed: its scheme is neither"},
		"a kind of watcher": {form(jute.OpCheckWatches, znode.Request{Path: "/", Flags: 9}), jute.MarshallingError, false, "checkWatches / with MarshallingError: 9 is no type"},
		"a mode of watch":   {form(jute.OpAddWatch, znode.Request{Path: "/", Flags: 2}), jute.MarshallingError, false, "addWatch / with MarshallingError"},
	} {
		t.Run(name, func(t *testing.T) {
			next := jute.NewRequest(2, znode.Request{Op: znode.Exists, Path: "/n"}, nil)
			conn := dial(t, address, next.Append(c.request.Append(hello[:len(hello):len(hello)])))
			read := func(to *jute.Request) (reply jute.Reply, err error) {
				body, err := jute.ReadPacket(conn, jute.MaxRequest)
				if err == nil && to != nil {
					must(t, reply.Decode(body, to))
				}
				return reply, err
			}
			_, err := read(nil)
			must(t, err)
			if reply, err := read(c.request); reply.Refusal != c.want {
				t.Errorf("got %v and error %v, want %v", reply.Refusal, err, c.want)
			}
			if reply, err := read(next); errors.Is(err, io.EOF) != c.hangUp || !c.hangUp && reply.Err != znode.NoNode {
				t.Errorf("the next request gets %v and error %v", reply.Err, err)
			}
			await(t, `c\d+ +is refused `+c.logged)
		})
	}
}

func TestWatchesCanBeCheckedAndRemoved(t *testing.T) {
	conn := connect(t, serve(t))
	do(t, conn, znode.Request{Op: znode.GetData, Path: "/", Watch: true})
	// The answers are those of ZooKeeper 3.8.0.
	for i, step := range []struct {
		op       znode.Op
		watchers int32
		want     znode.Code
	}{
		{znode.CheckWatches, znode.ChildWatchers, znode.NoWatcher},
		{znode.CheckWatches, znode.DataWatchers, znode.OK},
		{znode.RemoveWatches, znode.AnyWatchers, znode.OK},
		{znode.RemoveWatches, znode.AnyWatchers, znode.NoWatcher},
	} {
		if reply, err := conn.Do(znode.Request{Op: step.op, Path: "/", Flags: step.watchers}); err != nil || reply.Err != step.want {
			t.Errorf("step %d gives %v and error %v, want %v", i+1, reply.Err, err, step.want)
		}
	}
	if do(t, conn, znode.Request{Op: znode.SetData, Path: "/", Version: znode.AnyVersion}); len(conn.Events) > 0 {
		t.Errorf("the watch still fires: %v", conn.Events)
	}
	if do(t, conn, znode.Request{Op: znode.GetData, Path: "/zookeeper/config"}).Node.Data() == nil {
		t.Error("the configuration is null, which Curator's ensemble tracker cannot read")
	}
}

func TestStatsCarryTheTimeAndSessionsDoNotOutliveARestart(t *testing.T) {
	before := time.Now().UnixMilli()
	old := connect(t, serve(t))
	made := do(t, old, znode.Request{Op: znode.Create, Path: "/n"}).Node.Stat().Ctime
	if after := time.Now().UnixMilli(); made < before || made > after {
		t.Errorf("the node was made at %d, between %d and %d", made, before, after)
	}
	time.Sleep(2 * time.Millisecond) // ids count milliseconds
	address := serve(t)
	connect(t, address)
	if _, err := (zkraw.Dialer{}).Dial(t.Context(), address, jute.Hello{Session: old.Session, Password: old.Password}); !errors.Is(err, zkraw.ErrExpired) {
		t.Errorf("a session of an earlier ensemble gets error %v", err)
	}
	if _, err := (zkraw.Dialer{}).Dial(t.Context(), address, jute.Hello{Session: connect(t, address).Session}); !errors.Is(err, zkraw.ErrExpired) {
		t.Errorf("a wrong password gets error %v", err)
	}
}

func TestCrashedAndLookingServersRefuseClients(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits in real time")
	}
	e := wiretest.Serve(t, scenario.Default(), nil)
	addresses := e.Addresses()
	stats, ok := zk.FLWSrvr(addresses, patience)
	if !ok || stats[0].Mode != zk.ModeFollower || stats[2].Mode != zk.ModeLeader || stats[2].Epoch != 1 || stats[2].NodeCount != 5 {
		t.Fatalf("go-zookeeper reads srvr as %+v and %+v", stats[0], stats[2])
	}

	must(t, e.Inject(
		faults.Fault{Kind: faults.CrashServer, Servers: faults.Servers{"2"}, For: time.Hour},
		faults.Fault{Kind: faults.CrashServer, Servers: faults.Servers{"3"}, For: 2 * time.Second},
	))
	waittest.Until(t, "server 1 stops serving", func() bool {
		answer, _ := zkraw.Ask(addresses[0], "srvr", waittest.Patience)
		return answer == "This ZooKeeper instance is not currently serving requests\n"
	})
	if answer, err := zkraw.Ask(addresses[0], "ruok", waittest.Patience); answer != "imok" {
		t.Errorf("ruok gets %q and error %v", answer, err)
	}
	if _, err := zkraw.Ask(addresses[1], "ruok", waittest.Patience); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a crashed server gives error %v", err)
	}
	waittest.Until(t, "server 3 leads again", func() bool { return wiretest.Status(addresses[2], "Zxid") == "0x200000000" })
	connect(t, addresses[2])
}

func TestABadPacketClosesOnlyItsConnection(t *testing.T) {
	address := serve(t)
	bystander := connect(t, address)
	for name, packet := range map[string]string{
		"oversized":       "\x00\x10\x00\x00",
		"negative":        "\xff\xff\xff\xff",
		"empty":           "\x00\x00\x00\x00",
		"garbled":         "\x00\x00\x00\x0c\x00\x00\x00\x01\x00\x00\x00\x04\xff\xff\xff\xf0",
		"cut off":         "\x00\x00\x00\x0c\x00",
		"not for servers": "GET / HTTP/1.1\r\n\r\n",
	} {
		for _, greeting := range []string{"", string(hello)} {
			conn := dial(t, address, []byte(greeting+packet))
			if name == "cut off" {
				must(t, conn.CloseWrite())
			}
			if !hangsUp(conn) {
				t.Errorf("a packet that is %s leaves its connection open", name)
			}
			do(t, bystander, root)
		}
	}
}

// TestAFloodIsHeldUp has a client send without end and never read, while replies pile up or none comes.
func TestAFloodIsHeldUp(t *testing.T) {
	if testing.Short() {
		t.Skip("it floods a socket")
	}
	big := znode.Request{Op: znode.SetData, Path: "/", Data: make([]byte, 100_000), Version: znode.AnyVersion}
	request := func(r znode.Request) []byte { return jute.NewRequest(1, r, open).Append(nil) }
	silence := faults.Fault{Kind: faults.Outage, Client: 2, Silent: true, For: time.Hour, Step: &faults.Step{Call: faults.AnyCall}}
	for name, c := range map[string]struct {
		packet []byte
		plan   faults.Plan
	}{
		"large replies":     {request(znode.Request{Op: znode.GetData, Path: "/"}), nil},
		"unanswered writes": {request(big), faults.Plan{silence}},
		"unanswered pings":  {(&jute.Request{Xid: jute.XidPing, Form: jute.Form{Opcode: jute.OpPing}}).Append(nil), faults.Plan{silence}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Default()
			s.Plan = c.plan
			address := wiretest.Serve(t, s, nil).Addresses()[0]
			bystander := connect(t, address)
			do(t, bystander, big)
			conn := dial(t, address, []byte(string(hello)+string(request(root))))
			batch := []byte(strings.Repeat(string(c.packet), 1+100_000/len(c.packet)))
			var err error
			for err == nil {
				must(t, conn.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
				_, err = conn.Write(batch)
				var stats runtime.MemStats
				if runtime.ReadMemStats(&stats); stats.HeapAlloc > 200<<20 {
					t.Fatalf("the heap has grown to %d MiB", stats.HeapAlloc>>20)
				}
			}
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("the flood ends with error %v", err)
			}
			do(t, bystander, big)
		})
	}
}

func TestAThousandConnectionsHold(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens a thousand sockets")
	}
	addresses := wiretest.Serve(t, scenario.Default(), nil).Addresses()
	conns := make([]*zkraw.Conn, 1000)
	for i := range conns {
		conns[i] = connect(t, addresses[i%len(addresses)])
		do(t, conns[i], znode.Request{Op: znode.Create, Path: "/n", Flags: zk.FlagEphemeralSequential})
		do(t, conns[i], znode.Request{Op: znode.GetData, Path: "/", Watch: true})
	}
	do(t, conns[0], znode.Request{Op: znode.SetData, Path: "/", Version: znode.AnyVersion})
	for i, conn := range conns {
		if n := int(do(t, conn, root).Node.Stat().NumChildren); len(conn.Events) != 1 || n != 1+len(conns)-i {
			t.Fatalf("connection %d has had events %v, and sees %d nodes", i, conn.Events, n)
		}
		do(t, conn, znode.Request{Op: znode.CloseSession})
	}
}
