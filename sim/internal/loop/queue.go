package loop

import "time"

// queue orders events. Most are messages, due before any of the timers that are pending, and a small run has few timers.
// So the earliest events are in a short sorted list, and only those that do not fit there go through a heap.
type queue struct {
	// near[:size] has the next event last. All of its events come before all of those in far.
	near [nearLimit]entry
	size int
	far  []farEntry // a binary min-heap
	// moves counts the events that have gone into far.
	moves int64
}

const (
	nearLimit = 64
	// few events are quicker to move one by one than all at once.
	few = 4
)

type entry struct {
	at    time.Duration
	event Event
}

type farEntry struct {
	entry
	// order ranks the events of one instant.
	order int64
}

func (e *farEntry) before(other *farEntry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// push adds an event behind any others that are due at the same time.
func (q *queue) push(at time.Duration, event Event) {
	if q.size == nearLimit {
		q.spill()
	}
	if len(q.far) > 0 && at >= q.far[0].at {
		q.moves++
		q.pushFar(farEntry{entry{at, event}, q.moves})
		return
	}
	near := q.near[:q.size+1]
	i := len(near) - 1
	if i > few && near[i-few].at <= at {
		i = q.makeRoom(at)
	} else {
		for ; i > 0 && near[i-1].at <= at; i-- {
			near[i] = near[i-1]
		}
	}
	near[i] = entry{at, event}
	q.size++
}

// makeRoom moves up the events of near that are due by a time, and returns the place that this leaves free.
func (q *queue) makeRoom(at time.Duration) (i int) {
	for q.near[i].at > at {
		i++
	}
	copy(q.near[i+1:], q.near[i:q.size])
	return i
}

// spill moves the later half of near to far, where each of its events comes before any that is there already.
func (q *queue) spill() {
	for _, e := range q.near[:nearLimit/2] {
		q.moves++
		q.pushFar(farEntry{e, -q.moves})
	}
	q.size = copy(q.near[:], q.near[nearLimit/2:])
}

func (q *queue) pushFar(added farEntry) {
	i, far := len(q.far), append(q.far, added)
	for ; i > 0 && added.before(&far[(i-1)/2]); i = (i - 1) / 2 {
		far[i] = far[(i-1)/2]
	}
	far[i], q.far = added, far
}

// popFar takes the first event of far.
func (q *queue) popFar() entry {
	far, last := q.far, len(q.far)-1
	first, moved, i := far[0].entry, far[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && far[child+1].before(&far[child]) {
			child++
		}
		if moved.before(&far[child]) {
			break
		}
		far[i] = far[child]
		i = child
	}
	far[i], q.far = moved, far[:last]
	return first
}
