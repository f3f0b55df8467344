package ensemble_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// sabotage is a story that breaks one guarantee, and only through its flaw or forgery.
type sabotage struct {
	breach string
	flaw   ensemble.Flaw
	// forge changes a message just before it arrives.
	forge func(to string, m *ensemble.Message)
	story func(*cluster)
}

var sabotages = []sabotage{
	{
		breach: "s2 is the second leader of epoch 1",
		flaw:   ensemble.ShortQuorum,
		story: func(c *cluster) {
			for id := ensemble.ID(1); id <= 2; id++ {
				c.Server(id).Start()
				c.wait(time.Second)
				c.Server(id).Crash()
			}
		},
	},
	{
		breach: "a committed write is lost: s2 leads epoch 2 without 1:1",
		flaw:   ensemble.RankByIDAlone,
		story: func(c *cluster) {
			c.Boot()
			c.Server(2).Crash()
			c.open(3)
			c.Server(3).Crash()
			c.Server(2).Start()
			c.wait(time.Second)
		},
	},
	{
		breach: "committed logs differ: s1 has 1:1 delete /x",
		forge: func(to string, m *ensemble.Message) {
			if to == "s1" && m.Kind == ensemble.Proposal {
				m.Txn = &ensemble.Txn{Zxid: m.Txn.Zxid, Call: &znode.Call{Request: znode.Request{Op: znode.Delete, Path: "/x"}}}
			}
		},
		story: bootAndOpen,
	},
	{
		breach: "s1 is told to commit 1:2, which is not next",
		forge: func(to string, m *ensemble.Message) {
			if to == "s1" && m.Kind == ensemble.Commit {
				m.Zxid++
			}
		},
		story: bootAndOpen,
	},
	{
		breach: "s1 commits 1:1 createSession 0x300000000000001, which no leader has",
		forge: func(to string, m *ensemble.Message) {
			if to == "s1" && m.Kind == ensemble.Ping {
				*m = ensemble.Message{Kind: ensemble.Commit, Zxid: znode.FirstZxid(1) + 1}
			}
		},
		story: func(c *cluster) {
			c.Boot()
			c.Server(1).SlowDisk(time.Minute)
			c.Server(2).SlowDisk(time.Minute)
			c.open(3)
			c.wait(time.Second)
		},
	},
	{
		breach: "1:3 create /second overtook a write from a later connection",
		forge: func(_ string, m *ensemble.Message) {
			if m.Kind == ensemble.Request && m.Call.Path == "/second" {
				m.Call.Caller.Conn = 1
			}
		},
		story: func(c *cluster) {
			c.Boot()
			conn := c.open(3)
			for _, path := range []string{"/first", "/second"} {
				conn.Send(znode.Request{Op: znode.Create, Path: path}).Caller = znode.Caller{Client: 1, Conn: 2}
			}
			c.wait(settle)
		},
	},
	{
		breach: "the ensemble does not start",
		forge: func(_ string, m *ensemble.Message) {
			if m.Kind == ensemble.UpToDate {
				m.Kind = ensemble.Ping
			}
		},
		story: (*cluster).Boot,
	},
}

func bootAndOpen(c *cluster) {
	c.Boot()
	c.open(3)
}

func TestEachCheckOfTheMonitorCanFail(t *testing.T) {
	for _, s := range sabotages {
		t.Run(s.breach, func(t *testing.T) {
			config := zooCfg(3, time.Second)
			s.story(newCluster(t, config, 1, 0)) // the honest twin

			config.Flaw = s.flaw
			c := newUncheckedCluster(config, 1, 0)
			if s.forge != nil {
				c.net.Tap = func(_, to *ensemble.Node, m *ensemble.Message) { s.forge(to.Name, m) }
			}
			s.story(c)
			wantBreach(t, c, s.breach)
		})
	}
}

// wantBreach checks how the first breach starts, or with "" that there is none.
func wantBreach(t *testing.T, c *cluster, want string) {
	t.Helper()
	if err := c.Breach(); (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
		t.Errorf("the breach is %v, want %q", err, want)
	}
}

// A write is held up at s1 while its session writes through s2. Only a handshake behind it lets it commit.
func TestAStalledWriteCommitsOnlyBehindAHandshake(t *testing.T) {
	for handshake, want := range map[bool]znode.Code{false: znode.SessionMoved, true: znode.OK} {
		c := newCluster(t, zooCfg(3, time.Second), 1, 0)
		c.Boot()
		first, stall := c.open(1), &ensemble.Stall{OnHandshake: func(znode.SessionID) {}}
		create := func(conn *ensemble.RawConn, number int, path string) *znode.Call {
			call := conn.Send(znode.Request{Op: znode.Create, Path: path})
			call.Caller = znode.Caller{Client: 1, Conn: number}
			c.wait(settle)
			return call
		}
		resume := func(server ensemble.ID) *ensemble.RawConn {
			defer c.wait(settle)
			return c.DialRaw(c.newNode("c"), server, ensemble.Hello{Resume: true, Session: first.Session, Timeout: time.Minute})
		}
		c.Intercept = func(*znode.Call, ensemble.ID) *ensemble.Stall { return stall }
		late := create(first, 1, "/late")
		c.Intercept = nil
		later := create(resume(2), 2, "/later")
		if handshake {
			resume(1)
		}
		stall.End()
		if c.wait(settle); late.Reply.Err != want || later.Reply.Err != znode.OK || late.Reply.Zxid <= later.Reply.Zxid {
			t.Errorf("handshake %t: the writes get %+v and %+v", handshake, late.Reply, later.Reply)
		}
	}
}
