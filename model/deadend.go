package model

import (
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
)

// rest is how a member that goes no further has left things.
type rest struct {
	unfinished, orphans, crashed bool
	// unwarned is set if it still waits for its lost signal, since its lock never rests.
	unwarned bool
	view     string
}

// deadEnd looks for members that all go no further, and leave something undone.
func (s *search) deadEnd(st *state) *suspicion {
	if st.maySweep() || slices.ContainsFunc(st.views, func(v *view) bool { return len(v.resting) == 0 }) {
		return nil
	}
	members, rests := map[int]member{}, make([]rest, len(st.views))
	var pick func(i, slack int) history.Property
	pick = func(i, slack int) history.Property {
		if i == len(st.views) {
			return s.leftUndone(rests)
		}
		v := st.views[i]
		var tried []rest
		for _, m := range v.resting { // the cheapest come first
			rests[i], members[i] = s.restOf(st, i, m), m
			if v.extra(m) > slack || slices.Contains(tried, rests[i]) {
				continue
			}
			tried = append(tried, rests[i])
			if property := pick(i+1, slack-v.extra(m)); property != "" {
				return property
			}
		}
		return ""
	}
	if property := pick(0, s.slack(st)); property != "" {
		return &suspicion{property: property, members: members}
	}
	return nil
}

func (s *search) restOf(st *state, i int, m member) rest {
	l := s.tables[i].at(m)
	r := rest{crashed: l.link == crashed, view: l.node.view, unfinished: l.node != gone && l.node.roundsDone < s.config.Threads}
	r.unwarned = l.node.timerOf(client.Grace) >= 0
	r.orphans = slices.ContainsFunc(st.claims, func(c claim) bool {
		return c.client == i && c.task != 0 && (l.node == gone || l.node.story == forgotten || l.node.tasks.Abandoned(c.task))
	})
	return r
}

func (s *search) leftUndone(rests []rest) history.Property {
	var running []string
	for i, r := range rests {
		if r.unwarned && s.property.Covers(history.LossNotice) {
			return history.LossNotice
		} else if r.orphans && s.property.Covers(history.Orphan) {
			return history.Orphan
		} else if !r.crashed {
			running = append(running, s.config.Name(i+1))
		}
	}
	slices.Sort(running)
	stuck := func(r rest) bool {
		return r.unfinished || !s.config.TakesLocks() && !r.crashed && r.view != strings.Join(running, " ")
	}
	if slices.ContainsFunc(rests, stuck) && s.property.Covers(history.Progress) {
		return history.Progress
	}
	return ""
}
