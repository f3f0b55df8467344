package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// Registry is the Spec of service discovery: in the end, each client that lives must see exactly the clients that live.
var Registry = &Spec{
	Name: "registry", Properties: []history.Property{history.Panic, history.Progress}, KeepsWatching: true,
	newRules: func(j *Judge) rules { return &registryRules{Judge: j} },
}

// ViewOf is the list that a client should see when these clients are online. It sorts its argument.
func ViewOf(online []string) string {
	slices.Sort(online)
	return strings.Join(slices.Compact(online), " ")
}

type registryRules struct {
	*Judge
	// views has the last list that each client saw, from client 1.
	views []string
}

func (r *registryRules) reset() {
	r.views = resized(r.views, len(r.clients))
	clear(r.views)
}

func (r *registryRules) Observe(e *event.Event) {
	switch e.Kind {
	case event.Saw:
		r.views[e.Client-1] = e.Text
	case event.RunEnded:
		r.checkFinished() // a client that hangs is the cause, and a wrong view only its effect
		if thread, wrong, why := r.wrongView(); wrong != "" && r.RoundsDone(0) && !r.hung {
			r.report(why.of(history.Progress), wrong, blaming(thread))
		}
	default:
	}
}

func (r *registryRules) tidy() bool {
	_, wrong, _ := r.wrongView()
	return wrong == ""
}

func (r *registryRules) causesOfHang(bool) []cause               { return []cause{neverFinishes} }
func (r *registryRules) causeOf(*history.Violation) cause        { return "" } // it has no holds
func (r *registryRules) holdsOn(int, znode.SessionID) bool       { return false }
func (r *registryRules) excuses(*event.Event) bool               { return false }
func (r *registryRules) explainHang() ([]string, scenario.Blame) { return nil, scenario.Blame{} }

// wrongView describes a client that does not see who is online, or is empty.
func (r *registryRules) wrongView() (thread, summary string, _ cause) {
	var online []string
	for i := range r.clients {
		if c := &r.clients[i]; c.alive() {
			online = append(online, c.Threads[0])
		}
	}
	want := ViewOf(online)
	for i, view := range r.views {
		if c := &r.clients[i]; c.alive() && view != want {
			why := cause("view-misses-client")
			if ViewOf(append(strings.Fields(view), online...)) != want {
				why = "view-keeps-client"
			}
			return c.Threads[0], fmt.Sprintf("%s's view never converges: it sees [%s] online, and [%s] are", c.Threads[0], view, want), why
		}
	}
	return "", "", ""
}
