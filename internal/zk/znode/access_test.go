package znode_test

import (
	"fmt"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// user is one connection to a server. The test with real servers in package ensemble has the full comparison.
type user struct {
	*znode.Conn
	server *znode.Server
	logins *znode.Logins
}

func (u user) do(request znode.Request) znode.Reply {
	call := &znode.Call{Request: request, Session: u.Session, Logins: u.logins}
	u.server.Do(call, u.Conn)
	return call.Reply
}

func twoUsers() (ann, stranger user) {
	server := &znode.Server{}
	return user{server.Connect(1), server, (*znode.Logins)(nil).With("ann:secret")}, user{server.Connect(2), server, nil}
}

func createWith(path string, acl []zk.ACL) znode.Request {
	return znode.Request{Op: znode.Create, Path: path, Terms: znode.TermsOf(acl, 0)}
}

func TestACLsAreEnforced(t *testing.T) {
	ann, stranger := twoUsers()
	for i, step := range []struct {
		who     user
		request znode.Request
		want    znode.Code
	}{
		{stranger, createWith("/a", zk.AuthACL(zk.PermAll)), znode.InvalidACL},
		{ann, createWith("/a", zk.AuthACL(zk.PermAll)), znode.OK},
		{stranger, znode.Request{Op: znode.Exists, Path: "/a"}, znode.OK},
		{stranger, znode.Request{Op: znode.GetChildren, Path: "/a"}, znode.NoAuth},
		{stranger, znode.Request{Op: znode.Create, Path: "/a/b"}, znode.NoAuth},
		{ann, znode.Request{Op: znode.Create, Path: "/a/b"}, znode.OK},
		{stranger, znode.Request{Op: znode.SetData, Path: "/a/b"}, znode.OK},
		{stranger, znode.Request{Op: znode.Delete, Path: "/a/b", Version: znode.AnyVersion}, znode.NoAuth},
		{ann, znode.Request{Op: znode.SetACL, Path: "/a", Terms: &znode.Terms{ACL: []zk.ACL{{Perms: zk.PermDelete, Scheme: "ip", ID: "127.0.0.0/8"}}}}, znode.OK},
		{stranger, znode.Request{Op: znode.Delete, Path: "/a/b", Version: znode.AnyVersion}, znode.OK},
		{ann, znode.Request{Op: znode.GetData, Path: "/a"}, znode.NoAuth},
	} {
		if got := step.who.do(step.request).Err; got != step.want {
			t.Errorf("step %d: %v gets %v, want %v", i, &step.request, got, step.want)
		}
	}
}

func TestARecursiveWatchHearsOfWhatItMayRead(t *testing.T) {
	ann, stranger := twoUsers()
	stranger.do(znode.Request{Op: znode.AddWatch, Path: "/", Flags: znode.RecursiveMode})
	ann.do(znode.Request{Op: znode.Create, Path: "/a"})
	ann.do(createWith("/a/private", zk.AuthACL(zk.PermAll)))
	ann.do(znode.Request{Op: znode.Create, Path: "/a/b"})
	ann.do(znode.Request{Op: znode.SetData, Path: "/a/b"})
	if got, want := fmt.Sprint(stranger.Events), "[NodeCreated /a NodeCreated /a/b NodeDataChanged /a/b]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
