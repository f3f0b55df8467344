package historyfile

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
)

// sortKey stands for an event while the order is worked out. Events are large, so each is moved only once.
type sortKey struct {
	time time.Duration
	from int32
	// log changes with the file, and wherever time steps back, as it does in files that are joined end to end.
	log int32
}

// sortByTime keeps the order of each log's lines where times are equal.
func sortByTime(events []history.Event, source *history.Source) {
	startsLog := func(i int) bool {
		return i > 0 && (events[i].File != events[i-1].File || events[i].Time < events[i-1].Time)
	}
	for i := range events {
		source.Joined = source.Joined || startsLog(i)
	}
	if !source.Joined {
		return
	}
	keys, log := make([]sortKey, len(events)), int32(0)
	for i := range events {
		if startsLog(i) {
			log++
		}
		keys[i] = sortKey{events[i].Time, int32(i), log}
	}
	renumberFiles(events, source.Files)
	slices.SortFunc(keys, func(a, b sortKey) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Or(cmp.Compare(events[a.from].File, events[b.from].File), cmp.Compare(a.from, b.from))
	})
	source.Ties = map[time.Duration]bool{}
	for rest := keys; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].time == rest[0].time {
			n++
		}
		if rest[0].log != rest[n-1].log {
			source.Ties[rest[0].time] = true
			breakTie(events, rest[:n])
		}
		rest = rest[n:]
	}
	for start := range int32(len(keys)) {
		displaced, i := events[start], start
		for keys[i].from != start {
			from := keys[i].from
			events[i], keys[i].from = events[from], i
			i = from
		}
		events[i], keys[i].from = displaced, i
	}
}

// renumberFiles puts the files in the order that they start, so that rotated logs may be given in any order.
func renumberFiles(events []history.Event, names []string) {
	spans, order := make([]span, len(names)), make([]int32, len(names))
	for i := range events {
		if e := &events[i]; isLockEvent(e) {
			spans[e.File].add(e.Time)
		}
	}
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(spans[a].from, spans[b].from), cmp.Compare(spans[a].to, spans[b].to))
	})
	given, numbers := slices.Clone(names), make([]int32, len(names))
	for now, was := range order {
		names[now], numbers[was] = given[was], int32(now)
	}
	for i := range events {
		events[i].File = numbers[events[i].File]
	}
}

// breakTie interleaves the events that several logs have at one time, so as not to invent an overlap. First come each log's events
// until it holds least, then the holds that also end at this time, by their tokens, and last the holds that go on.
// If a process is in two of the logs, they are really one, and their order stands.
func breakTie(events []history.Event, tie []sortKey) {
	const ending, passing, lasting = 0, 1, 2
	type turn struct {
		sortKey
		phase int
		token int64
	}
	logs := map[string]int32{}
	for _, k := range tie {
		if log, seen := logs[events[k.from].Process]; seen && log != k.log {
			return
		}
		logs[events[k.from].Process] = k.log
	}
	turns := make([]turn, 0, len(tie))
	for rest := tie; len(rest) > 0; {
		// The log holds least after its first firstLeast events, and again after lastLeast.
		var n, held, least, firstLeast, lastLeast int
		for ; n < len(rest) && rest[n].log == rest[0].log; n++ {
			if held += holdsGained(&events[rest[n].from]); held < least {
				least, firstLeast = held, n+1
			}
			if held == least {
				lastLeast = n + 1
			}
		}
		phase, token := ending, int64(math.MinInt64)
		for i, k := range rest[:n] {
			if e := &events[k.from]; i >= lastLeast {
				phase, token = lasting, max(token, e.Token)
			} else if i >= firstLeast && holdsGained(e) > 0 {
				phase, token = passing, max(token, e.Token)
			}
			turns = append(turns, turn{k, phase, token})
		}
		rest = rest[n:]
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Or(a.phase-b.phase, cmp.Compare(a.token, b.token)) })
	for i, t := range turns {
		tie[i] = t.sortKey
	}
}

func holdsGained(e *history.Event) int {
	switch {
	case e.F == history.Acquire && e.Type == history.OK:
		return 1
	case e.F == history.Release && e.Type == history.Invoke, isLockEvent(e) && !e.F.IsCall():
		return -1
	}
	return 0
}
