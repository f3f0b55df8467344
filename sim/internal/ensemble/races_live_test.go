//go:build live

package ensemble_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
)

// TestTheLeadersRacesAreReal stages on a real server what the simulated leader does with its pipeline and its sweeper.
func TestTheLeadersRacesAreReal(t *testing.T) {
	// The sweeper takes a second for each container.
	address := zktest.Ensemble(t, localzk.Config{
		Servers: 1, ContainerSweep: 50 * time.Millisecond, Properties: []string{"znode.container.maxPerMinute=60"},
	}).Address(1)
	t.Run("a delete behind a close", func(t *testing.T) { testADeleteBehindAClose(t, address) })
	t.Run("a sweep of a new node", func(t *testing.T) { testASweepOfANewNode(t, address) })
}

// rawSession is a session whose calls must be answered.
type rawSession struct {
	*zkraw.Conn
	t *testing.T
}

func openRaw(t *testing.T, address string) rawSession {
	conn, err := zkraw.Dialer{}.Dial(t.Context(), address, jute.Hello{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return rawSession{conn, t}
}

func (s rawSession) do(request znode.Request) znode.Reply {
	s.t.Helper()
	reply, err := s.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply
}

func (s rawSession) commit(ops ...znode.Request) {
	s.t.Helper()
	if reply := s.do(znode.Request{Op: znode.Multi, Ops: ops}); reply.Failure() != znode.OK {
		s.t.Fatalf("%v: %v", ops, reply.Failure())
	}
}

func (s rawSession) gone(path string) bool {
	return s.do(znode.Request{Op: znode.Exists, Path: path}).Err == znode.NoNode
}

func creation(path string, flags int32) znode.Request {
	return znode.Request{Op: znode.Create, Path: path, Flags: flags}
}

func deletion(path string) znode.Request {
	return znode.Request{Op: znode.Delete, Path: path, Version: znode.AnyVersion}
}

func testADeleteBehindAClose(t *testing.T, address string) {
	cleaner := openRaw(t, address)
	for try := range 500 {
		owner, dir := openRaw(t, address), fmt.Sprint("/d", try)
		owner.commit(creation(dir, zk.FlagPersistent), creation(dir+"/n", zk.FlagEphemeral))
		if err := owner.Send(znode.Request{Op: znode.CloseSession}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(try%10) * 50 * time.Microsecond)
		refusal := cleaner.do(deletion(dir))
		// The directory's pzxid is that of the close, if the close came first.
		listing := cleaner.do(znode.Request{Op: znode.GetChildren, Path: dir})
		if refusal.Err == znode.NotEmpty && listing.Node.Stat().NumChildren == 0 && znode.Zxid(listing.Node.Stat().Pzxid) < refusal.Zxid {
			t.Logf("try %d is refused", try+1)
			cleaner.commit(deletion(dir)) // the count is right again
			return
		}
		owner.Close()
	}
	t.Error("no delete of an empty directory is refused")
}

func testASweepOfANewNode(t *testing.T, address string) {
	s := openRaw(t, address)
	s.commit(creation("/a", zk.FlagContainer), creation("/a/n", 0), creation("/b", zk.FlagContainer), creation("/b/n", 0))
	s.commit(deletion("/a/n"), deletion("/b/n"))
	waittest.Until(t, "the first sweep", func() bool { return s.gone("/a") || s.gone("/b") })
	second := "/a"
	if s.gone(second) {
		second = "/b"
	}
	s.commit(deletion(second), creation(second, zk.FlagPersistent))
	waittest.Until(t, "the sweep of a persistent node", func() bool { return s.gone(second) })
}
