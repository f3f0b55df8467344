package history

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

const (
	// viewedHolds is how many holds before the conflicting one are shown in porcupine's view.
	viewedHolds = 6
	// mostViewed limits the view when many older holds are still open, as those of readers can be.
	mostViewed = 256
)

// move is a process joining or leaving the valid holders.
type move struct {
	at    int32
	hold  *hold
	joins bool
	// holders names those that there are afterwards.
	holders string
}

// Visualize writes porcupine's own page for a failure of exclusion: the last holds of
// that lock, narrowed as they are for the check. It writes nothing for another property.
func (o *Outline) Visualize(w io.Writer, v *Violation) error {
	if v.Property != Exclusion {
		return nil
	}
	moves := o.t.movesUpTo(int32(v.last()))
	if len(moves) == 0 {
		return nil
	}
	type state struct {
		occupancy
		holders string
	}
	model := porcupine.Model{
		Init: func() any { return state{} },
		Step: func(before, input, _ any) (ok bool, after any) {
			s, m := before.(state), input.(move)
			s.holders = m.holders
			if !m.joins {
				s.occupancy.holders[m.hold.mode]--
				return true, s
			}
			h := *m.hold
			h.left = holders{} // here each leaves by a move of its own
			s.occupancy, ok = s.admit(h.admission)
			return ok, s
		},
		DescribeOperation: func(input, _ any) string { return o.t.describe(input.(move)) },
		// porcupine shows an operation as text, but a state as HTML.
		DescribeState: func(s any) string { return "held by " + html.EscapeString(cmp.Or(s.(state).holders, "nobody")) },
	}
	rows, operations := map[int32]int{}, make([]porcupine.Operation, len(moves))
	for i, m := range moves {
		if _, known := rows[m.hold.contender]; !known {
			rows[m.hold.contender] = len(rows)
		}
		operations[i] = porcupine.Operation{ClientId: rows[m.hold.contender], Input: m, Call: int64(2 * i), Return: int64(2*i + 1)}
	}
	_, info := porcupine.CheckOperationsVerbose(model, operations, 0)
	return porcupine.Visualize(model, info, w)
}

// movesUpTo lists the last acquires and releases of a lock, ending with the hold that begins at event. It returns nil if no hold
// begins there, or if too many are open.
func (t *tracker) movesUpTo(event int32) (moves []move) {
	last := slices.IndexFunc(t.holds, func(h hold) bool { return h.begin == event })
	var since int32
	for i, taken := last, 0; i >= 0; i-- {
		h := &t.holds[i]
		end := min(h.stale, h.end)
		if h.lock != t.holds[last].lock || end == h.begin || taken > viewedHolds && end < since {
			continue
		}
		taken++
		if taken > mostViewed {
			return nil
		} else if taken <= viewedHolds+1 {
			since = h.begin
		}
		moves = append(moves, move{at: h.begin, hold: h, joins: true})
		if end < event {
			moves = append(moves, move{at: end, hold: h})
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(a.at, b.at) })

	// A process counts once in each mode, however many of its holds stand.
	var standing []string
	depth, kept := map[[2]int32]int{}, moves[:0]
	for _, m := range moves {
		key, name := [2]int32{m.hold.contender, int32(m.hold.mode)}, who(t.events[m.hold.begin].Process)
		if m.joins {
			depth[key]++
			if depth[key] > 1 {
				continue
			}
			standing = append(standing, name)
		} else {
			depth[key]--
			if depth[key] > 0 {
				continue
			}
			i := slices.Index(standing, name)
			standing = slices.Delete(standing, i, i+1)
		}
		m.holders = strings.Join(standing, ", ")
		kept = append(kept, m)
	}
	return kept
}

func (t *tracker) describe(m move) string {
	verb := map[Func]string{Release: "releases", Lost: "loses it", Crash: "crashes", Expire: "goes stale"}[t.events[m.at].F]
	switch leads := t.events[m.hold.begin].Lock == Leadership; {
	case m.joins && leads:
		verb = "leads"
	case m.joins:
		verb = [...]string{Exclusive: "acquires", Shared: "acquires to read"}[m.hold.mode]
	case leads && t.events[m.at].F == Release:
		verb = "resigns"
	}
	return fmt.Sprint(who(t.events[m.hold.begin].Process), " ", verb)
}
