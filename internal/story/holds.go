package story

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

type hold struct {
	*scenario.HistoryEvent
	session *sessionStory
	// stale is set if it has become so while its session lives.
	stale bool
}

func (n *narrator) historyEvent(d *scenario.HistoryEvent) {
	what := "the lock"
	if n.severalLocks {
		what = d.Lock
	}
	if d.Shared {
		what += " as a reader"
	}
	drop := func() {
		n.holds[d.Process] = slices.DeleteFunc(n.holds[d.Process], func(h hold) bool {
			return h.Lock == d.Lock && h.Shared == d.Shared
		})
	}
	kind := string(d.F) + " " + d.Type
	if d.Lock == history.Leadership && n.electionEvent(kind, d) {
		return
	}
	switch {
	case kind == "acquire ok" && d.Reentry:
		n.sayAs(d.Process, helpful, "re-enters")
	case kind == "acquire ok":
		verb := "holds " + what
		if d.Lock == history.Leadership {
			verb = "leads"
		}
		n.sayAs(d.Process, needed, "%s%s", verb, n.rivals(d))
		delete(n.unsure, n.step.Client)
		n.holds[d.Process] = append(n.holds[d.Process], hold{HistoryEvent: d, session: n.current[n.step.Client]})
	case kind == "acquire fail" && n.repeatsFailure(d): // the history has one for each part of a lock
	case kind == "acquire fail":
		// If the acquire fails right after its deadline or cancellation, one phrase is enough for both.
		if last := len(n.phrases) - 1; last >= 0 && n.limitAt == last+1 && n.phrases[last].Who == d.Process {
			n.phrases, n.limitAt = n.phrases[:last], 0
		} else {
			n.keepLatestCall(n.step.Client)
		}
		n.sayAs(d.Process, needed, "fails to acquire: %s", d.Error)
	case kind == "release invoke" && d.Reentry:
		n.sayAs(d.Process, helpful, "releases its inner hold")
	case kind == "release invoke":
		drop()
		n.sayAs(d.Process, needed, "releases %s", what)
	case kind == "release info":
		n.keepLatestCall(n.step.Client)
		n.sayAs(d.Process, needed, "gets an error from release: %s", d.Error)
	case d.F == history.Lost:
		drop()
		n.sayAs(d.Process, needed, "%s", cmp.Or(d.Error, "is told that the lock is lost"))
	case d.F == history.Expire && n.steps[n.index-1].Kind == scenario.Serve && n.steps[n.index-1].Call.Op == znode.CloseSession:
	case d.F == history.Expire:
		for i := range n.holds[d.Process] {
			n.holds[d.Process][i].stale = true
		}
	case d.F == history.Crash:
		delete(n.holds, d.Process)
	}
}

// electionEvent tells of the events that have words of their own in an election, and reports whether this is one.
func (n *narrator) electionEvent(kind string, d *scenario.HistoryEvent) bool {
	switch {
	case kind == "acquire fail" && d.Error == recipes.ErrCancelled.Error(): // that was told when it began to resign
	case kind == "acquire fail":
		n.keepLatestCall(n.step.Client)
		n.sayAs(d.Process, needed, "fails to start: %s", d.Error)
	case d.F == history.Lost:
		n.sayAs(d.Process, needed, "%s", cmp.Or(d.Error, "steps down"))
	case kind == "release invoke" && len(n.holds[d.Process]) > 0:
		n.sayAs(d.Process, needed, "resigns")
	case kind != "release invoke":
		return false
	}
	delete(n.holds, d.Process)
	return true
}

func (n *narrator) repeatsFailure(d *scenario.HistoryEvent) bool {
	before := n.steps[max(n.index-1, 0)].Did
	return before != nil && before.Lock != d.Lock && before.Process == d.Process && before.F == d.F && before.Type == d.Type
}

// rivals names the other processes that still hold the lock when a new hold begins.
func (n *narrator) rivals(d *scenario.HistoryEvent) string {
	var others []string
	for process, holds := range n.holds {
		i := slices.IndexFunc(holds, func(h hold) bool { return h.Lock == d.Lock && (!h.Shared || !d.Shared) })
		switch {
		case process == d.Process || i < 0:
		case holds[i].stale || holds[i].session != nil && holds[i].session.ended && !holds[i].session.closed:
			role := "holder "
			if d.Lock == history.Leadership {
				role = "leader "
			}
			others = append(others, "the stale "+role+process)
		default:
			others = append(others, process)
		}
	}
	slices.Sort(others)
	switch len(others) {
	case 0:
		return ""
	case 1:
		return ", while " + others[0] + " still does"
	default:
		return ", while " + names.JoinWithAnd(others) + " still do"
	}
}
