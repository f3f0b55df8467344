package replay

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// watchedDeletes has c1 watch six nodes. One is deleted, two go with one session,
// one with another, and the last two in a multi.
func watchedDeletes(t *testing.T) *inbox {
	config, err := runconfig.New(scenario.Default("textbook"), locks.All())
	if err != nil {
		t.Fatal(err)
	}
	r := New(config, new(harness.Harness), new(Replica))
	serve := func(client int, session znode.SessionID, request znode.Request) {
		if err := r.Follow(scenario.Step{Kind: scenario.Serve, Client: client, Conn: 1, Session: session, Call: &request}); err != nil {
			t.Fatal(err)
		}
	}
	remove := func(path string) znode.Request {
		return znode.Request{Op: znode.Delete, Path: path, Version: znode.AnyVersion}
	}
	serve(1, 1, znode.Request{Op: znode.CreateSession})
	for path, owner := range map[string]znode.SessionID{"/a": 1, "/b": 2, "/c": 2, "/d": 3, "/e": 1, "/f": 1} {
		serve(0, owner, znode.Request{Op: znode.Create, Path: path, Flags: zk.FlagEphemeral})
		serve(1, 1, znode.Request{Op: znode.Exists, Path: path, Watch: true})
	}
	serve(0, 0, remove("/a"))
	serve(0, 2, znode.Request{Op: znode.CloseSession})
	serve(0, 3, znode.Request{Op: znode.CloseSession})
	serve(0, 0, znode.Request{Op: znode.Multi, Ops: []znode.Request{remove("/e"), remove("/f")}})
	return r.hosts[0].conns[1]
}

func TestOnlyTheEventsOfOneCloseComeInAnyOrder(t *testing.T) {
	for order, want := range map[string]int{"abcdef": 6, "acbdef": 6, "bacdef": 0, "abdcef": 2, "abbdef": 2, "abcedf": 3, "abcdfe": 4} {
		in, taken := watchedDeletes(t), 0
		for taken < len(order) && in.take(znode.Event{Type: znode.NodeDeleted, Path: "/" + order[taken:taken+1]}) {
			taken++
		}
		if taken != want {
			t.Errorf("of %s, %d events are accepted, want %d", order, taken, want)
		}
	}
}
