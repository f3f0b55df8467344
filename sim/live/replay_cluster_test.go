//go:build live

package live

import (
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
)

func TestScriptedSessionsLastUntilTheEnd(t *testing.T) {
	const timeout = 2 * time.Second
	address := zktest.Ensemble(t, localzk.Config{Servers: 1, Tick: 100 * time.Millisecond, MaxSession: timeout}).Address(1)
	cluster := newScriptedCluster(zkraw.Dialer{}, []string{address})
	conn, _, err := cluster.Connect(1, 7, false)
	if err != nil {
		t.Fatal(err)
	}
	time.Sleep(timeout * 3 / 2)
	answer, err := conn.Do(znode.Request{Op: znode.Create, Path: "/node", Flags: zk.FlagEphemeral})
	if err != nil {
		t.Fatal(err)
	}
	if owner := answer.Call.Reply.Node.Stat().EphemeralOwner; owner != 7 {
		t.Errorf("the node's owner is %#x", owner)
	}

	welcome := cluster.sessions[7].newest().raw.Welcome
	if err := cluster.end(); err != nil {
		t.Fatal(err)
	}
	hello := jute.Hello{Timeout: timeout, Session: welcome.Session, Password: welcome.Password}
	if _, err := (zkraw.Dialer{}).Dial(t.Context(), address, hello); !errors.Is(err, zkraw.ErrExpired) {
		t.Errorf("resuming after the end gives %v", err)
	}
}
