package reports

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
)

// A moment is one position on the timeline. A page shows at most mostMoments of them, around the failure.
const (
	mostMoments      = 100_000
	momentsAfterward = 10_000
)

// barKind says how a bar is drawn. The script has the same list.
type barKind int

const (
	faultBar barKind = iota
	waitBar
	holdBar
	sharedBar
	staleBar
	nodeBar
	sessionBar
	offlineBar
	leaderBar
	deposedBar
	watchBar
)

// tier puts bars of some kinds in the same rows of a lane, in this order from the top.
var tier = [...]int{
	faultBar: 0, waitBar: 1, holdBar: 1, sharedBar: 1, staleBar: 1, leaderBar: 1, deposedBar: 1,
	nodeBar: 2, watchBar: 3, sessionBar: 4, offlineBar: 4,
}

// bar is something that lasts from one moment to another, or to beyond the last.
type bar struct {
	lane     string
	kind     barKind
	from, to int
	// who, if set, is the process, and about is the lock, the node or the fault.
	who, about string
	// blamed marks a part of the failure.
	blamed bool
}

// timeline is what a page's script draws. Positions are moments and not times, since
// order matters where times are equal. It is kept in columns, with each text once, to stay small.
type timeline struct {
	Texts []string `json:"texts"`
	// Times are in microseconds. Who and What index Texts, and Lines are those of a history's file.
	Times []int64 `json:"times"`
	Who   []int   `json:"who"`
	What  []int   `json:"what"`
	Lines []int   `json:"lines,omitempty"`
	// Files index Texts too, and are absent if there is only one.
	Files []int  `json:"files,omitempty"`
	Lanes []lane `json:"lanes"`
	// Recorded is set for a history alone, which shows no nodes.
	Recorded bool `json:"recorded,omitempty"`
	// Election is set if the holds are leaderships.
	Election bool `json:"election,omitempty"`
	// Waits are bars that no lane has. Each says that a thread waits on a watch.
	Waits []int `json:"waits"`
	// Failure is the moment at which the failure came about, and Flag is a word for that. Since is when its first part began.
	Failure int    `json:"failure"`
	Flag    string `json:"flag"`
	Since   int    `json:"since"`
	// Overlap is the moments between which the blamed holds all stand, if they conflict.
	Overlap []int `json:"overlap,omitempty"`

	// first and end bound the moments that are shown, out of all.
	first, end, all int
	textIDs         map[string]int
	bars            []bar
}

// lane has rows of bars that do not overlap. A bar is six numbers: kind, from, to, who, about and blamed.
type lane struct {
	Name string  `json:"name"`
	Rows [][]int `json:"rows"`
}

func newTimeline(moments, failure int) *timeline {
	end := min(moments, max(failure+momentsAfterward, mostMoments))
	first := max(end-mostMoments, 0)
	return &timeline{
		Texts: []string{""}, textIDs: map[string]int{"": 0}, Lanes: []lane{}, Waits: []int{}, Flag: "failure",
		first: first, end: end, all: moments, Failure: failure - first, Since: failure - first,
	}
}

func (t *timeline) text(s string) int {
	id, known := t.textIDs[s]
	if !known {
		id = len(t.Texts)
		t.Texts, t.textIDs[s] = append(t.Texts, s), id
	}
	return id
}

// addMoment must be called in order for each moment from first up to end.
func (t *timeline) addMoment(at time.Duration, who, what string) {
	t.Times, t.Who, t.What = append(t.Times, at.Microseconds()), append(t.Who, t.text(who)), append(t.What, t.text(what))
}

// place numbers a moment as the page does. What is not shown lies just outside.
func (t *timeline) place(moment int) int { return min(max(moment, t.first-1), t.end) - t.first }

func (t *timeline) addBar(b bar) {
	if b.from < t.end && b.to >= t.first {
		b.from, b.to = t.place(b.from), t.place(b.to)
		if b.blamed {
			t.Since = min(t.Since, max(b.from, 0))
		}
		t.bars = append(t.bars, b)
	}
}

func (t *timeline) addWait(b bar) {
	b.from, b.to, b.about = t.place(b.from), t.place(b.to), story.Shorten(b.about)
	t.Waits = t.appendBar(t.Waits, b)
}

func (t *timeline) appendBar(row []int, b bar) []int {
	blamed := 0
	if b.blamed {
		blamed = 1
	}
	return append(row, int(b.kind), b.from, b.to, t.text(b.who), t.text(b.about), blamed)
}

// addSpans draws the waits and holds of a history that has broken a property.
func (t *timeline) addSpans(spans []history.Span, broken history.Property, isBlamed func(history.Span) bool, moment func(event int) int, laneOf func(process string) string) {
	over := t.end
	for _, s := range spans {
		t.Election = s.Lock == history.Leadership
		b := bar{lane: laneOf(s.Process), kind: waitBar, who: s.Process, about: s.Lock, from: moment(s.Begin), to: moment(min(s.Stale, s.End)), blamed: isBlamed(s)}
		if s.Held && s.Mode == history.Shared {
			b.kind = sharedBar
		} else if s.Held {
			b.kind = holdBar
		}
		if b.blamed && broken == history.Exclusion {
			over = min(over, b.to)
			t.Flag, t.Overlap = "overlap", []int{t.Failure, t.place(over)}
		}
		if s.Stale > s.Begin {
			t.addBar(b)
		}
		if s.Stale < s.End {
			// Exclusion and fencing are judged by valid holds alone.
			b.blamed = b.blamed && broken != history.Exclusion && broken != history.Fencing
			b.kind, b.from, b.to = staleBar, b.to, moment(s.End)
			t.addBar(b)
		}
	}
}

// arrange puts the bars into the named lanes. If there are too many lanes for one screen, those involved in the failure come first,
// and then those that are busy nearest to it.
func (t *timeline) arrange(lanes []string) {
	const fewLanes = 12
	bars, distance := map[string][]bar{}, map[string]int{}
	for _, name := range lanes {
		distance[name] = t.all
	}
	for _, b := range t.bars {
		bars[b.lane] = append(bars[b.lane], b)
		distance[b.lane] = min(distance[b.lane], max(b.from-t.Failure, t.Failure-b.to, 0))
		if b.blamed {
			distance[b.lane] = -1
		}
	}
	if len(bars) > fewLanes {
		slices.SortStableFunc(lanes, func(a, b string) int { return cmp.Compare(distance[a], distance[b]) })
	}
	for _, name := range lanes {
		t.Lanes = append(t.Lanes, lane{name, t.pack(bars[name])})
	}
}

// pack gives each bar the first row of its tier that has room.
func (t *timeline) pack(bars []bar) [][]int {
	slices.SortStableFunc(bars, func(a, b bar) int {
		return cmp.Or(cmp.Compare(tier[a.kind], tier[b.kind]), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
	rows, ends, top := [][]int{}, []int{}, 0
	for i, b := range bars {
		if i > 0 && tier[b.kind] != tier[bars[i-1].kind] {
			top = len(rows)
		}
		row := top
		for row < len(rows) && ends[row] > b.from {
			row++
		}
		if row == len(rows) {
			rows, ends = append(rows, nil), append(ends, 0)
		}
		rows[row], ends[row] = t.appendBar(rows[row], b), b.to
	}
	return rows
}
