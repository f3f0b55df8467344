package live

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// sentinels is a directory in each run's area, under a name that no recipe can use.
const sentinels = "/zookeeper"

// newSentinel gives a session a directory of its own with one ephemeral node in
// it. When that node goes, the directory's pzxid is the zxid of the session's end.
func newSentinel(session znode.SessionID) znode.Request {
	dir := sentinels + "/" + session.String()
	return znode.Request{Op: znode.Multi, Ops: []znode.Request{
		{Op: znode.Create, Path: dir}, {Op: znode.Create, Path: dir + "/alive", Flags: zk.FlagEphemeral},
	}}
}

// survey is what zksim's own session has found in a run's area.
type survey struct {
	// ends has a closeSession for each session that has ended. reads has a getChildren for every node, if the whole tree was read.
	ends, reads []*znode.Call
	// began is the cluster's zxid just before the tree was read.
	began znode.Zxid
}

// survey reads the sentinels last, so that any session whose nodes are gone from the tree is among the ends.
func (a *admin) survey(ctx context.Context, area string, living []znode.SessionID, whole bool) (found survey, err error) {
	if whole {
		// A session's own write makes its next reads fresh, which a sync does not guarantee.
		var reply znode.Reply
		if reply, err = a.do(ctx, znode.Request{Op: znode.SetData, Path: area + sentinels, Version: znode.AnyVersion}); err == nil {
			found.began = reply.Zxid
			err = a.walk(ctx, area, "/", &found)
		}
	}
	for i := 0; i < len(living) && err == nil; i++ {
		var reply znode.Reply
		reply, err = a.do(ctx, znode.Request{Op: znode.Exists, Path: fmt.Sprintf("%s%s/%v", area, sentinels, living[i])})
		if err == nil && reply.Err == znode.OK && reply.Node.Stat().NumChildren == 0 {
			end := &znode.Call{Request: znode.Request{Op: znode.CloseSession}, Session: living[i]}
			end.Reply.Zxid = znode.Zxid(reply.Node.Stat().Pzxid)
			found.ends = append(found.ends, end)
		}
	}
	return found, err
}

func (a *admin) walk(ctx context.Context, area, dir string, found *survey) error {
	reply, err := a.do(ctx, znode.Request{Op: znode.GetChildren, Path: path.Join(area, dir)})
	if err != nil {
		return err
	}
	found.reads = append(found.reads, &znode.Call{Request: znode.Request{Op: znode.GetChildren, Path: dir}, Reply: reply})
	if reply.Err != znode.OK {
		return nil
	}
	for _, name := range reply.Node.AppendChildren(nil) {
		if child := path.Join(dir, name); child != sentinels && err == nil {
			err = a.walk(ctx, area, child, found)
		}
	}
	return err
}

func (s *survey) hasEphemeral() bool {
	return slices.ContainsFunc(s.reads, func(c *znode.Call) bool {
		return c.Reply.Node != nil && c.Reply.Node.Stat().EphemeralOwner != 0
	})
}
