package story

import (
	"fmt"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

type sessionStory struct {
	client int
	nodes  []string
	// closed is set if its own client ended it.
	ended, closed bool
	// used is set once its client has been connected with it.
	used bool
}

func (n *narrator) endSession() {
	session := n.sessions[n.step.Session]
	if session == nil {
		return
	}
	session.ended, session.closed = true, n.step.Client != 0
	text := fmt.Sprintf("c%d's session expires", session.client)
	if n.step.Client != 0 {
		text = fmt.Sprintf("c%d closes its session", session.client)
	} else if n.current[session.client] != session {
		text = fmt.Sprintf("c%d's old session expires", session.client)
	}
	for _, node := range session.nodes {
		text += "; " + base(node) + " is deleted"
	}
	if n.election && session.closed { // that is how a candidate resigns
		n.sayAs(fmt.Sprintf("c%d", session.client), helpful, "closes its session")
		return
	}
	// The injected fault and its effect are one line.
	for i := range n.phrases {
		if step := &n.steps[n.phrases[i].Step]; step.Fault == faults.Expire && step.Client == session.client {
			n.phrases[i].Text = ""
		}
	}
	n.sayAs(trace.Fault, cause, "%s", text)
}

func (n *narrator) connected() {
	previous, session := n.current[n.step.Client], n.sessions[n.step.Session]
	n.current[n.step.Client] = session
	wasUsed := session != nil && session.used
	if session != nil {
		session.used = true
	}
	switch {
	case previous == nil:
	case previous == session:
		n.say(helpful, "reconnects")
	case wasUsed: // the client has several connections
	case previous.ended:
		n.say(needed, "opens a new session")
	default:
		n.say(cause, "opens a new session while its old one lives on")
	}
}
