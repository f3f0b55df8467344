package znode_test

import (
	"fmt"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

func TestServerSendsEachConnectionItsEvents(t *testing.T) {
	var server znode.Server
	owner, watcher, bystander := server.Connect(1), server.Connect(2), server.Connect(3)
	do := func(conn *znode.Conn, request znode.Request) (znode.Reply, []znode.Event) {
		call := znode.Call{Request: request, Session: conn.Session}
		changes := server.Do(&call, conn)
		return call.Reply, changes
	}
	want := func(what string, got any, want string) {
		t.Helper()
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", what, got, want)
		}
	}

	do(owner, znode.Request{Op: znode.Create, Path: "/a", Flags: zk.FlagEphemeral})
	do(owner, znode.Request{Op: znode.Exists, Path: "/b", Watch: true})
	do(watcher, znode.Request{Op: znode.GetData, Path: "/a", Watch: true})
	read, _ := do(watcher, znode.Request{Op: znode.GetChildren, Path: "/", Watch: true})
	want("a read's zxid", read.Zxid, "0:1")
	failed, _ := do(bystander, znode.Request{Op: znode.Create, Path: "/a"})
	want("a failed write", fmt.Sprint(failed.Err, failed.Zxid), "NodeExists 0:2")

	_, changes := do(owner, znode.Request{Op: znode.CloseSession})
	want("the changes at a session's end", changes, "[NodeDeleted /a]")
	do(bystander, znode.Request{Op: znode.Create, Path: "/b"})
	want("the watcher's events", watcher.Events, "[NodeDeleted /a NodeChildrenChanged /]")
	want("the events of the others", append(owner.Events, bystander.Events...), "[]")
	want("closed", []bool{owner.Closed, watcher.Closed}, "[true false]")
}
