package znode_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zksim/zksim/internal/zk/znode"
)

func TestWatchTableAgreesWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func() string { return fmt.Sprintf("/%d/%d", random.IntN(9), random.IntN(9))[:2+2*random.IntN(2)] }
	ops := []znode.Op{
		znode.Exists, znode.Exists, znode.GetData, znode.GetChildren, znode.SetWatches,
		znode.CheckWatches, znode.RemoveWatches, znode.Create, znode.Delete, znode.SetData,
	}
	var (
		table znode.WatchTable
		list  znode.Watches
		most  int
	)
	tree := znode.Empty()
	for step := range 20_000 {
		request := znode.Request{
			Op: ops[random.IntN(len(ops))], Path: path(), Watch: true, Flags: 1 + random.Int32N(3), Version: znode.AnyVersion,
			Watches: &znode.WatchList{Data: []string{path()}, Exist: []string{path()}, Child: []string{path()}},
		}
		a, b := znode.Call{Request: request}, znode.Call{Request: request}
		var got, want, changes []znode.Event
		if request.Op.IsWrite() {
			request.Flags = 0
			tree, _, changes = tree.Write(&request, znode.Stamp{}, nil)
		} else {
			got, want = table.Serve(tree, &a, nil), list.Serve(tree, &b, nil)
		}
		for _, change := range changes {
			got, want = table.Trigger(change, got), list.Trigger(change, want)
		}
		if !slices.Equal(got, want) || a.Reply.Err != b.Reply.Err || table.Empty() != (len(list) == 0) {
			t.Fatalf("step %d, %v: got %v and %v, want %v and %v", step, &request, got, a.Reply.Err, want, b.Reply.Err)
		}
		most = max(most, len(list))
	}
	if most < 50 {
		t.Errorf("there were at most %d watches, too few to be shelved", most)
	}
}
