package wire_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/wiretest"
	"github.com/zksim/zksim/sim/wire"
)

// operator returns a function that gives a command, and returns its answer. That is empty if the connection has closed.
func operator(t *testing.T, e *wire.Ensemble) func(command string) string {
	conn, err := net.Dial("tcp", e.ControlAddress())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	answers := bufio.NewReader(conn)
	return func(command string) string {
		_, _ = fmt.Fprintf(conn, "%s\r\n", command)
		answer, _ := answers.ReadString('\n')
		return strings.TrimSpace(answer)
	}
}

func expect(t *testing.T, give func(string) string, command, want string) {
	t.Helper()
	if answer := give(command); !strings.HasPrefix(answer, want) {
		t.Fatalf("%s gets %q, want %q", command, answer, want)
	}
}

func TestServersStopAndAreCutOffOnRequest(t *testing.T) {
	s := scenario.Default()
	s.Timing.Tick = 50 * time.Millisecond
	e := wiretest.Serve(t, s, nil)
	give, third := operator(t, e), e.Addresses()[2]
	expect(t, give, "leader", "ok 3")
	expect(t, give, "stop leader", "ok")
	if _, err := zkraw.Ask(third, "ruok", waittest.Patience); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a server that has been stopped gives error %v", err)
	}
	expect(t, give, "heal", "ok")
	waittest.Until(t, "server 2 leads", func() bool { return give("leader") == "ok 2" })
	expect(t, give, "start 3", "ok")
	waittest.Until(t, "server 3 follows", func() bool { return wiretest.Status(third, "Mode") == "follower" })

	expect(t, give, "cut 3", "ok")
	waittest.Until(t, "server 3 has no quorum", func() bool { return wiretest.Status(third, "Mode") == "" })
	expect(t, give, "heal", "ok")
	waittest.Until(t, "server 3 follows again", func() bool { return wiretest.Status(third, "Mode") == "follower" })
}

func TestASessionEndsOnRequest(t *testing.T) {
	e := wiretest.Serve(t, scenario.Default(), nil)
	give, owner, onlooker := operator(t, e), connect(t, e.Addresses()[0]), connect(t, e.Addresses()[0])
	do(t, owner, znode.Request{Op: znode.Create, Path: "/n", Flags: zk.FlagEphemeral})
	expect(t, give, "drop c1", "ok")
	if _, err := owner.Do(root); err == nil {
		t.Error("the connection has not dropped")
	}
	do(t, onlooker, znode.Request{Op: znode.Exists, Path: "/n"})
	expect(t, give, "expire "+owner.Session.String(), "ok")
	waittest.Until(t, "the node has gone", func() bool {
		reply, _ := onlooker.Do(znode.Request{Op: znode.Exists, Path: "/n"})
		return reply.Err == znode.NoNode
	})
	expect(t, give, "expire c1", `error "c1" is not an open session`)
}

func TestBadCommandsDoNothing(t *testing.T) {
	e := wiretest.Serve(t, scenario.Default(), nil)
	give := operator(t, e)
	expect(t, give, "stop 3,4", `error "4" is not a server`)
	expect(t, give, "stop", `error "" is not a server`)
	expect(t, give, "cut 1,2,3", "error that leaves no server")
	expect(t, give, "POST / HTTP/1.1\r\n\r\nstop 3", "error the commands are")
	if answer := give("leader"); answer != "" {
		t.Errorf("the connection is still open, and answers %q", answer)
	}
	expect(t, operator(t, e), "leader", "ok 3")
}

func TestFourLetterWords(t *testing.T) {
	address := serve(t)
	do(t, connect(t, address), znode.Request{Op: znode.Create, Path: "/n", Flags: zk.FlagEphemeral})
	for word, want := range map[string]string{
		"envi": "\nzookeeper.version=3.8.0-", "isro": "rw", "stat": "\nClients:\n", "conf": "\nmaxSessionTimeout=40000\nserverId=1\n",
		"mntr": "\nzk_znode_count\t6\nzk_ephemerals_count\t1\n", "wchs": "not in the whitelist",
	} {
		if answer, err := zkraw.Ask(address, word, waittest.Patience); !strings.Contains(answer, want) {
			t.Errorf("%s gets %q and error %v", word, answer, err)
		}
	}
}

func TestANodeWithATTLIsRemoved(t *testing.T) {
	create := func(path string, ttl int64) znode.Request {
		return znode.Request{Op: znode.Create, Path: path, Flags: zk.FlagTTL, Terms: &znode.Terms{ACL: open, TTL: ttl}}
	}
	if reply, _ := connect(t, serve(t)).Do(create("/n", 1)); reply.Err != znode.Unimplemented {
		t.Errorf("by default it gets %v", reply.Err)
	}
	s := scenario.Default()
	s.TTLNodes, s.Timing.ContainerSweep = true, 10*time.Millisecond
	conn := connect(t, wiretest.Serve(t, s, nil).Addresses()[0])
	do(t, conn, create("/long", time.Hour.Milliseconds()))
	do(t, conn, create("/short", 100))
	waittest.Until(t, "it has gone", func() bool {
		reply, _ := conn.Do(znode.Request{Op: znode.Exists, Path: "/short"})
		return reply.Err == znode.NoNode
	})
	do(t, conn, znode.Request{Op: znode.Exists, Path: "/long"})
}
