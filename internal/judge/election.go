package judge

import (
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
)

// Election is the Spec of a leader election. It has the rules of a lock, in which a leadership is a hold on [history.Leadership].
var Election = &Spec{
	Name: "leader election", HasHolds: true,
	Properties: []history.Property{history.Exclusion, history.Panic, history.LossNotice, history.Orphan, history.Progress},
	newRules:   func(j *Judge) rules { return &lockRules{Judge: j, election: true} },
	untested: func(_ *Setup, seen Evidence, _ bool) string {
		if seen&SawHold == 0 {
			return "no candidate ever led"
		}
		return ""
	},
	wording: strings.NewReplacer(
		"its lost signal stays silent", "still says that it leads",
		"fails to acquire", "fails to start",
		"never returns from release", "never returns from resigning",
		" never finishes", " never gets to lead and resign",
		" never finish", " never get to lead and resign",
		"behind after its release", "behind after its leadership",
		"behind after its acquire failed", "behind after it has resigned",
		"which no acquire owns now", "which no candidate owns now",
	),
}

// blocksElection reports whether a node is first in its directory while a candidate waits in vain. Any other goes when its candidate resigns.
func (l *lockRules) blocksElection(n *node) bool {
	return l.nodes[slices.IndexFunc(l.nodes, n.isBeside)].zxid == n.zxid && l.anyWaits()
}

// supersede marks the nodes whose place the newest one takes.
func (l *lockRules) supersede() {
	last := len(l.nodes) - 1
	for i := range l.nodes[:last] {
		if n := &l.nodes[i]; n.session == l.nodes[last].session && n.isBeside(l.nodes[last]) {
			n.superseded = true
		}
	}
}
