package loop

import "time"

// queue orders events. Most are messages, due before any of the many timers that
// are pending. Those go in a short sorted list, which spares them a climb
// through the heap that holds the rest.
type queue struct {
	near     *entry // the earliest of nearSize
	nearSize int
	far      []keyed // a binary min-heap
	spare    *entry
	pushed   uint64
}

// Events due within soon go in the sorted list, while it is shorter than nearLimit.
const (
	soon      = 100 * time.Millisecond
	nearLimit = 32
)

type entry struct {
	at    time.Duration
	order uint64
	event Event
	next  *entry // in the sorted list, or among the spare ones
}

// keyed has an entry's time beside it, so that a large heap is sifted without visiting the entries.
type keyed struct {
	at time.Duration
	*entry
}

func (e keyed) before(other keyed) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (q *queue) clear() {
	for e := q.near; e != nil; e = q.near {
		q.dropFirstNear()
		q.recycle(e)
	}
	for _, e := range q.far {
		q.recycle(e.entry)
	}
	q.far = q.far[:0]
}

// push adds an event behind any others that are due at the same time.
func (q *queue) push(at, now time.Duration, event Event) {
	at = max(at, now)
	added := q.spare
	if added == nil {
		added = new(entry)
	}
	q.pushed++
	q.spare, added.at, added.order, added.event = added.next, at, q.pushed, event
	if at-now >= soon || q.nearSize == nearLimit {
		q.pushFar(added)
		return
	}
	q.nearSize++
	link := &q.near
	for *link != nil && (*link).at <= at {
		link = &(*link).next
	}
	added.next, *link = *link, added
}

func (q *queue) pushFar(added *entry) {
	i, far := uint(len(q.far)), append(q.far, keyed{})
	for ; i > 0 && far[(i-1)/2].at > added.at; i = (i - 1) / 2 {
		far[i] = far[(i-1)/2]
	}
	far[i], q.far = keyed{added.at, added}, far
}

// first is the earliest entry, or nil.
func (q *queue) first() *entry {
	if len(q.far) > 0 && (q.near == nil || q.far[0].before(keyed{q.near.at, q.near})) {
		return q.far[0].entry
	}
	return q.near
}

// recycle takes back an entry, whose time and event stay until the next push.
func (q *queue) recycle(e *entry) { e.next, q.spare = q.spare, e }

func (q *queue) dropFirstNear() { q.near, q.nearSize = q.near.next, q.nearSize-1 }

func (q *queue) dropFirstFar() {
	far, last := q.far, len(q.far)-1
	moved, i := far[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && far[child+1].before(far[child]) {
			child++
		}
		if moved.before(far[child]) {
			break
		}
		far[i] = far[child]
		i = child
	}
	far[i], q.far = moved, far[:last]
}
