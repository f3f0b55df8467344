package stage

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// claim is an ephemeral node that an acquire made, and that is still there.
// Claims stand in the order of their creation.
type claim struct {
	path    string
	member  *member
	task    int
	session znode.SessionID
}

func (c *claim) state() *workload.Task { return c.member.tasks.At(c.task) }

// Served tells the stage that a server has answered a read, or resumed a session.
func (s *Stage) Served(call *znode.Call, server int) {
	if s.recorder != nil {
		s.recorder.serve(s.engine.Now(), call, server, s.threadBehind(call))
	}
}

// Committed tells the stage of a write, in commit order, and of the changes that it made.
func (s *Stage) Committed(call *znode.Call, server int, changes []znode.Event) {
	var m *member
	if id := call.Caller.Client; id != 0 {
		m = &s.members[id-1]
	}
	if call.Reply.Err.Answered() {
		s.Served(call, server)
	}
	switch call.Op {
	case znode.CreateSession:
		if m != nil {
			m.sessions = append(m.sessions, session{id: call.Session, label: call.Session.String()})
		}
	case znode.CloseSession:
		s.sessionEnded(call.Session, m)
	case znode.Delete, znode.SetCounter:
		s.disturbed = s.disturbed || m == nil // interference from outside
	default:
	}
	for _, change := range changes {
		// The acquire that a change is for is the one whose node it removes, or else the one that is being released.
		task := call.Caller.Task
		if m != nil && task == 0 {
			task = m.leaving
		}
		switch {
		case change.Type == znode.NodeDeleted:
			if i := slices.IndexFunc(s.claims, func(c claim) bool { return c.path == change.Path }); i >= 0 {
				if s.claims[i].member == m {
					task = s.claims[i].task
				}
				s.claims = slices.Delete(s.claims, i, i+1)
			}
		case change.Type == znode.NodeCreated && call.Caller.Task != 0 && madeEphemeral(call, change.Path):
			s.addClaim(claim{change.Path, m, call.Caller.Task, call.Session})
		}
		if task != 0 {
			m.checkHerd(task, change)
		}
	}
}

func (s *Stage) addClaim(made claim) {
	if s.evidence&SawQueue == 0 && slices.ContainsFunc(s.claims, func(c claim) bool {
		return (c.member != made.member || c.task != made.task) && znode.AreSiblings(c.path, made.path)
	}) {
		s.evidence |= SawQueue
	}
	s.evidence |= SawClaim
	s.claims = append(s.claims, made)
	made.member.tasks.At(made.task).MadeNode = true
}

func madeEphemeral(call *znode.Call, path string) bool {
	for i := range call.Ops {
		if call.Reply.Results[i].Path == path {
			return call.Ops[i].Ephemeral()
		}
	}
	return call.Ephemeral()
}

// sessionEnded makes the session's holds stale. That happens when the end
// commits: until then its nodes are there for all to see, and a leader that
// starts to end a session may fall before it has. A holder that closes
// its own session, and has not said that the lock is lost, has no such excuse.
func (s *Stage) sessionEnded(id znode.SessionID, closer *member) {
	for i := range s.members {
		m := &s.members[i]
		if own := m.session(id); own != nil {
			own.ended = true
			if m == closer && slices.ContainsFunc(m.tasks, func(t workload.Task) bool {
				return t.Session == id && t.State == workload.Holding && !t.Lost
			}) {
				return
			}
			s.log(m, history.Event{Process: m.name(0), Type: history.Info, F: history.Expire, Session: own.label})
			return
		}
	}
}

// HasDyingSession reports whether a session that no client uses has yet to expire.
func (s *Stage) HasDyingSession() bool {
	for i := range s.members {
		m := &s.members[i]
		for _, session := range m.sessions {
			if !session.ended && (m.crashed || !m.process.Uses(session.id)) {
				return true
			}
		}
	}
	return false
}

// Rivalry reports whether a client other than id has a node or the lock, and how many holds have begun.
func (s *Stage) Rivalry(id int) (rival bool, holds int) {
	for i := range s.members {
		m := &s.members[i]
		if last := len(m.tasks) - 1; m.id != id && last >= 0 && m.tasks[last].State != workload.Waiting && !m.tasks[last].Over() {
			rival = true
		}
	}
	return rival || slices.ContainsFunc(s.claims, func(c claim) bool { return c.member.id != id }), s.holds
}

// Claim is the path of a client's oldest node, or "" if it has none.
func (s *Stage) Claim(id int) string {
	for i := range s.claims {
		if s.claims[i].member.id == id {
			return s.claims[i].path
		}
	}
	return ""
}

// Tidy reports whether the clients, once they have ended, have left nothing that
// would fail if it lasted: no acquire's node, and no wrong view.
func (s *Stage) Tidy() bool { return len(s.claims) == 0 && s.wrongView() == "" }

func (s *Stage) reportOrphan() {
	for i := range s.claims {
		c := &s.claims[i]
		if c.member.crashed || !c.member.tasks.Abandoned(c.task) {
			continue
		}
		own := c.state()
		how := "after its release"
		if own.State == workload.GaveUp {
			how = "after its acquire failed"
		}
		if own.Err != "" {
			how += " (" + own.Err + ")"
		}
		s.report(history.Orphan, fmt.Sprintf("%s leaves %s behind %s", c.member.name(own.Thread), c.path, how), s.waits())
		return
	}
}
