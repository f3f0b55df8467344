package ensemble_test

import (
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

func TestWhichWritesAreAnsweredAfterTheSessionHasMoved(t *testing.T) {
	good, modeless := znode.Request{Op: znode.Create, Path: "/a"}, znode.Request{Op: znode.Create, Path: "/b", Flags: 7}
	multi := func(ops ...znode.Request) znode.Request { return znode.Request{Op: znode.Multi, Ops: ops} }
	for _, test := range []struct {
		request znode.Request
		want    znode.Code
	}{
		{good, znode.SessionMoved},
		{multi(good, modeless), znode.SessionMoved},
		{multi(), znode.OK},
		{modeless, znode.BadArguments},
		{multi(modeless, good), znode.BadArguments},
	} {
		c := newCluster(t, zooCfg(3, 2*time.Second), 1, 0)
		c.Boot()
		old := c.open(1)
		c.DialRaw(c.newNode("c"), 2, ensemble.Hello{Resume: true, Session: old.Session, Timeout: old.Timeout})
		c.wait(settle)
		call := old.Send(test.request)
		c.wait(settle)
		if got := call.Reply.Failure(); got != test.want || old.Broken != (got == znode.SessionMoved) {
			t.Errorf("%v gives %v, want %v; the socket has closed: %t", &test.request, got, test.want, old.Broken)
		}
	}
}

func TestAResumedSessionTakesTheTimeoutOfItsHandshake(t *testing.T) {
	const tick = 2 * time.Second
	for server := ensemble.ID(1); server <= 3; server++ {
		for asked, want := range map[time.Duration]time.Duration{time.Second: 2 * tick, 5 * tick: 5 * tick} {
			c := newCluster(t, zooCfg(3, tick), 1, 0)
			c.Boot()
			conn := c.DialRaw(c.newNode("c"), server, ensemble.Hello{Resume: true, Session: c.open(1).Session, Timeout: asked})
			c.wait(want - settle)
			early := conn.Broken
			c.wait(2 * tick)
			if conn.Timeout != want || early || !conn.Broken {
				t.Errorf("server %d grants %v, want %v; over before then: %t, and after: %t", server, conn.Timeout, want, early, conn.Broken)
			}
		}
	}
}
