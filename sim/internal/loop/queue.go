package loop

import "time"

// queue orders events. Most are messages, due before any of the many timers that
// are pending. Those go in a short sorted list, which spares them a climb
// through the heap that holds the rest.
type queue struct {
	near []entry // sorted, the earliest last
	far  []entry // a binary min-heap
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
}

func (e *entry) before(other *entry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (q *queue) clear() {
	clear(q.near[:cap(q.near)])
	clear(q.far[:cap(q.far)])
	q.near, q.far = q.near[:0], q.far[:0]
}

// push adds an entry whose order is higher than any other's.
func (q *queue) push(added entry, isSoon bool) {
	if i := len(q.near); isSoon && i < nearLimit {
		near := append(q.near, added)
		for ; i > 0 && near[i-1].at <= added.at; i-- {
			near[i] = near[i-1]
		}
		near[i], q.near = added, near
		return
	}
	i, far := len(q.far), append(q.far, added)
	for ; i > 0 && far[(i-1)/2].at > added.at; i = (i - 1) / 2 {
		far[i] = far[(i-1)/2]
	}
	far[i], q.far = added, far
}

// next is when the earliest event is due.
func (q *queue) next() time.Duration {
	at := Never
	if len(q.near) > 0 {
		at = q.near[len(q.near)-1].at
	}
	if len(q.far) > 0 {
		at = min(at, q.far[0].at)
	}
	return at
}

// pop removes the earliest event if it is due by the deadline, and else returns nil.
func (q *queue) pop(deadline time.Duration) (time.Duration, Event) {
	if last := len(q.near) - 1; last >= 0 && (len(q.far) == 0 || q.near[last].before(&q.far[0])) {
		first := &q.near[last]
		if first.at > deadline {
			return 0, nil
		}
		q.near = q.near[:last]
		return first.at, first.event
	}
	if len(q.far) == 0 || q.far[0].at > deadline {
		return 0, nil
	}
	first := q.far[0]
	q.dropFirstFar()
	return first.at, first.event
}

func (q *queue) dropFirstFar() {
	far, last := q.far, len(q.far)-1
	moved, i := far[last], 0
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
}
