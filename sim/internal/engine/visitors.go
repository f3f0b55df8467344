package engine

import (
	"strconv"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// visitors are the clients of a service. A socket does not say which process
// is behind it, so each session counts as one client, numbered as they open.
type visitors struct {
	service *Service
	// byNumber has the live sessions. bySession also has those that have ended under a fault, until it heals.
	byNumber  map[int]*visitor
	bySession map[znode.SessionID]*visitor
	opened    int
	// directory is the last one in which a sequential node was made.
	directory string
	traffic   []Traffic // by server, from 1
}

type visitor struct {
	number  int
	node    ensemble.Node
	link    Link
	timeout time.Duration
	// line is the last that a server accepted.
	line  *remote.Line
	calls int
	// afflicted is when the last of its faults heals.
	afflicted time.Duration
	crashed   bool
}

func newVisitors(v *Service) visitors {
	return visitors{
		service: v, byNumber: map[int]*visitor{}, bySession: map[znode.SessionID]*visitor{},
		traffic: make([]Traffic, v.scenario.Servers+1),
	}
}

// find returns the client that has a session, or else a newcomer.
func (vs *visitors) find(session znode.SessionID) *visitor {
	if who := vs.bySession[session]; who != nil {
		return who
	}
	who := &visitor{}
	who.node.Reset("c?", loop.NewClock(&vs.service.Loop, 0))
	return who
}

// welcome notes that a server has accepted a client's handshake.
func (vs *visitors) welcome(who *visitor, line *remote.Line, timeout time.Duration) {
	who.line, who.timeout = line, timeout
	who.link = Link{State: Connected, Server: line.Server, Session: line.Session}
	if who.number == 0 {
		vs.opened++
		who.number, who.node.Name = vs.opened, "c"+strconv.Itoa(vs.opened)
		vs.byNumber[who.number], vs.bySession[line.Session] = who, who
	}
}

// ended forgets a session. A client that is cut off or stalled learns of its end only after that.
func (vs *visitors) ended(session znode.SessionID) {
	if who := vs.bySession[session]; who != nil {
		delete(vs.byNumber, who.number)
		vs.service.Loop.At(who.afflicted, loop.Func(func() { delete(vs.bySession, session) }))
	}
}

func (vs *visitors) victim(f *faults.Fault) *ensemble.Node {
	who := vs.byNumber[f.Client]
	if who == nil || who.crashed {
		return nil
	}
	who.afflicted = max(who.afflicted, vs.service.Loop.Now()+f.For)
	return &who.node
}

func (vs *visitors) link(id int) *Link {
	if who := vs.byNumber[id]; who != nil {
		return &who.link
	}
	return &Link{}
}

func (vs *visitors) drop(id int, atOnce bool) {
	line := vs.byNumber[id].line
	line.End.Break()
	if atOnce {
		line.Closed()
	}
}

// crash cannot kill a real process. It keeps the client from its session, which is left to expire.
func (vs *visitors) crash(id int) {
	who := vs.byNumber[id]
	who.crashed = true
	who.line.End.Break()
}

func (vs *visitors) claim(id int) string {
	if who, leader := vs.byNumber[id], vs.service.ensemble.Leader(); who != nil && leader != nil {
		if paths := leader.Tree().Ephemerals(who.link.Session); len(paths) > 0 {
			return paths[0]
		}
	}
	return ""
}

func (vs *visitors) witness(*blow) {}

func (vs *visitors) narrate(_ int, text string) { vs.service.addLine(trace.Fault, text) }
func (vs *visitors) narrating() bool            { return true }
func (vs *visitors) lockDirectory() string      { return vs.directory }

// A service sees no holds, has no quiet phase, and waits for no recovery.
func (vs *visitors) spared() bool               { return false }
func (vs *visitors) stretch(int, *faults.Fault) {}
func (vs *visitors) recovered()                 {}
