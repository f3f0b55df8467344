package znode_test

import (
	"math"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// leader stamps writes to a tree that starts with an empty /p.
type leader struct {
	t     *testing.T
	tree  znode.Tree
	stamp znode.Stamp
}

func newLeader(t *testing.T) *leader {
	l := &leader{t: t, tree: znode.Empty()}
	l.commit(create("/p"))
	return l
}

// propose leaves the write in the pipeline.
func (l *leader) propose(request znode.Request) znode.Reply {
	l.stamp.Zxid++
	tree, reply, changes := l.tree.Write(&request, l.stamp, nil)
	l.tree = tree
	l.stamp.Overcounts.Follow(request.Op, l.stamp.Zxid, changes)
	return reply
}

// commit makes a write that must succeed, and empties the pipeline.
func (l *leader) commit(request znode.Request) znode.Reply {
	l.t.Helper()
	reply := l.propose(request)
	if reply.Failure() != znode.OK {
		l.t.Fatalf("%v: %v", &request, reply.Failure())
	}
	l.stamp.Committed = l.stamp.Zxid
	return reply
}

func create(path string) znode.Request { return znode.Request{Op: znode.Create, Path: path} }

func sequential(path string) znode.Request {
	return znode.Request{Op: znode.Create, Path: path, Flags: zk.FlagSequence}
}

func remove(path string) znode.Request {
	return znode.Request{Op: znode.Delete, Path: path, Version: znode.AnyVersion}
}

func children(tree znode.Tree) string { return strings.Join(tree.Find("/p").AppendChildren(nil), " ") }

// atTheLimit returns a leader whose /p has just given out its last two numbers.
func atTheLimit(t *testing.T) *leader {
	l := newLeader(t)
	l.commit(znode.Request{Op: znode.SetCounter, Path: "/p", Version: math.MaxInt32 - 1})
	wantPath(t, l.commit(sequential("/p/a-")), "/p/a-2147483646")
	wantPath(t, l.commit(sequential("/p/a-")), "/p/a-2147483647")
	return l
}

func wantPath(t *testing.T, reply znode.Reply, want string) {
	t.Helper()
	if reply.Path != want {
		t.Errorf("created %q (%v), want %q", reply.Path, reply.Err, want)
	}
}

func TestTheSequenceCounterSticksAtItsLimit(t *testing.T) {
	l := atTheLimit(t)
	if reply := l.propose(sequential("/p/a-")); reply.Err != znode.NodeExists {
		t.Errorf("the same prefix gives %v, want NodeExists", reply.Err)
	}
	wantPath(t, l.commit(sequential("/p/b-")), "/p/b-2147483647")
}

func TestTheSequenceCounterWrapsWithinAMulti(t *testing.T) {
	l := atTheLimit(t)
	reply := l.commit(znode.Request{Op: znode.Multi, Ops: []znode.Request{sequential("/p/b-"), sequential("/p/b-")}})
	wantPath(t, reply.Results[0], "/p/b-2147483647")
	wantPath(t, reply.Results[1], "/p/b--2147483648")
	wantPath(t, l.commit(sequential("/p/c-")), "/p/c-2147483647")
}

func TestTheSequenceCounterWrapsWithinThePipeline(t *testing.T) {
	l := atTheLimit(t)
	wantPath(t, l.propose(sequential("/p/b-")), "/p/b-2147483647")
	l.propose(remove("/p/b-2147483647"))
	wantPath(t, l.propose(sequential("/p/b-")), "/p/b--2147483648")
	wantPath(t, l.propose(sequential("/p/b-")), "/p/b--2147483647")
}

func TestAPendingDeleteDoesNotWrapTheSequenceCounter(t *testing.T) {
	l := atTheLimit(t)
	l.propose(remove("/p/a-2147483646"))
	wantPath(t, l.propose(sequential("/p/b-")), "/p/b-2147483647")
}

// Servers that lag hold older trees, which share nodes with the newer ones.
func TestAWriteLeavesTheOldTreeAlone(t *testing.T) {
	l := newLeader(t)
	l.commit(create("/p/b"))
	l.commit(create("/p/c"))
	old := l.tree
	parent, child := old.Find("/p").Stat(), old.Find("/p/b").Stat()
	for _, request := range []znode.Request{
		create("/p/a"),
		create("/p/b/deep"),
		remove("/p/b"),
		{Op: znode.SetData, Path: "/p/b", Data: []byte("new")},
		{Op: znode.SetCounter, Path: "/p", Version: 9},
	} {
		l.tree = old
		l.commit(request)
		if children(old) != "b c" || old.Find("/p").Stat() != parent || old.Find("/p/b").Stat() != child {
			t.Fatalf("%v changes the old tree", &request)
		}
	}
}

// Clients may change a container between the leader's look and its sweep.
func TestASweepSparesOnlyAParentOrAnEphemeralNode(t *testing.T) {
	for _, test := range []struct {
		flags int32
		child bool
		want  znode.Code
	}{
		{zk.FlagContainer, true, znode.NotEmpty},
		{zk.FlagEphemeral, false, znode.BadVersion},
		{zk.FlagContainer, false, znode.OK},
		{zk.FlagPersistent, false, znode.OK},
	} {
		l := newLeader(t)
		l.stamp.Session = 1
		if l.commit(znode.Request{Op: znode.Create, Path: "/c", Flags: test.flags}); test.child {
			l.commit(create("/c/n"))
		}
		if got := l.propose(znode.Request{Op: znode.SweepContainer, Path: "/c", Version: znode.AnyVersion}).Err; got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestACloseLeavesItsNodesCountedWhileTheirParentHasChangesOutstanding(t *testing.T) {
	set := znode.Request{Op: znode.SetData, Path: "/p", Version: znode.AnyVersion}
	closeSession := znode.Request{Op: znode.CloseSession}
	for name, test := range map[string]struct {
		writes []znode.Request
		// outstanding counts the last of them, which have yet to commit.
		outstanding int
		want        znode.Code
	}{
		"just behind the close":               {[]znode.Request{closeSession}, 1, znode.NotEmpty},
		"after it":                            {[]znode.Request{closeSession}, 0, znode.OK},
		"behind a set that overlapped it":     {[]znode.Request{closeSession, set}, 1, znode.NotEmpty},
		"behind a child that overlapped it":   {[]znode.Request{closeSession, create("/p/m"), remove("/p/m")}, 1, znode.NotEmpty},
		"behind a write to another directory": {[]znode.Request{closeSession, create("/q")}, 1, znode.OK},
		"behind a plain delete":               {[]znode.Request{remove("/p/n")}, 1, znode.OK},
	} {
		l := newLeader(t)
		l.stamp.Session = 1
		l.commit(znode.Request{Op: znode.Create, Path: "/p/n", Flags: zk.FlagEphemeral})
		for _, write := range test.writes {
			l.propose(write)
		}
		l.stamp.Overcounts.Commit(l.stamp.Zxid - znode.Zxid(test.outstanding))
		if got := l.propose(remove("/p")).Err; got != test.want {
			t.Errorf("a delete %s gets %v, want %v", name, got, test.want)
		}
	}
}

// The answers are those of a real server, to paths that no client library would send.
func TestMalformedPaths(t *testing.T) {
	const bad, none = znode.BadArguments, znode.NoNode
	ops := [...]znode.Op{znode.Create, znode.Delete, znode.SetData, znode.Check, znode.Exists, znode.GetData}
	for path, want := range map[string][len(ops)]znode.Code{
		"":          {bad, bad, bad, bad, znode.OK, znode.OK},
		"p":         {bad, bad, bad, bad, none, none},
		"p/a":       {none, none, bad, bad, none, none},
		"/p/":       {bad, none, bad, bad, none, none},
		"/p/a\x00/": {bad, bad, bad, bad, bad, none},
	} {
		for i, op := range ops {
			l, request := newLeader(t), znode.Request{Op: op, Path: path}
			got := l.tree.Read(&request, 0, nil)
			if op.IsWrite() {
				got = l.propose(request)
			}
			if got.Err != want[i] {
				t.Errorf("%v %q gives %v, want %v", op, path, got.Err, want[i])
			}
		}
	}
	if events := new(znode.Watches).Restore(znode.Empty(), &znode.WatchList{Data: []string{""}}, nil); len(events) > 0 {
		t.Errorf("a watch on the empty path is told %v", events)
	}
}

func TestClosingNoSessionRemovesNothing(t *testing.T) {
	l := newLeader(t)
	before := l.tree.Size()
	if l.commit(znode.Request{Op: znode.CloseSession}); l.tree.Size() != before {
		t.Errorf("%d of %d nodes are left", l.tree.Size(), before)
	}
}
