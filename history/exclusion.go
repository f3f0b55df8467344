package history

import (
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/zksim/zksim/internal/prose"
)

const (
	// chunkSize bounds the holds in one call of porcupine, whose memory grows with
	// the square of the number of operations.
	chunkSize = 64
	// stride is how many consecutive holds make one operation. porcupine allocates
	// about eight times for each, which is most of the cost of checking a short run.
	stride = 4
)

// occupancy is the state of the lock model: who validly holds which lock.
type occupancy struct {
	lock    int32
	holders holders
}

// admission is the start of a hold, with all that the lock model needs to know about it.
type admission struct {
	lock  int32
	limit int32 // how many processes may hold in this mode, itself included
	// left counts, by mode, the processes that stopped holding the lock validly
	// since the hold admitted before this one.
	left holders
	mode Mode
	// both is set if the process already holds validly in the other mode.
	both bool
}

// admit is the step function of the lock model. It removes the holders that have left, adds h, and reports whether that is legal.
func (o occupancy) admit(h admission) (next occupancy, ok bool) {
	if o.lock != h.lock {
		o = occupancy{lock: h.lock}
	}
	o.holders[Exclusive] -= h.left[Exclusive]
	o.holders[Shared] -= h.left[Shared]
	o.holders[h.mode]++
	counted := o.holders
	if h.both {
		counted[h.mode.other()]--
	}
	return o, !Conflict(int(counted[Exclusive]), int(counted[Shared]), int(h.limit))
}

// Conflict reports whether a lock with so many permits cannot have these holders at once.
// A single permit is the default, so it does not limit readers.
func Conflict(exclusive, shared, permits int) bool {
	return exclusive > permits || exclusive > 0 && shared > 0 || permits > 1 && shared > permits
}

// checkCache saves calls of porcupine, each of which starts a goroutine. Most runs of a search have the very same sequence of holds,
// so it remembers the result for the latest sequence of each length.
type checkCache struct {
	latest map[int]*cachedCheck
	// queue and places are memory that byLock uses again.
	queue  []*hold
	places []int
}

type cachedCheck struct {
	before     occupancy
	admissions []admission
	// after is the state that they lead to, unless the model refuses the one at that index.
	after   occupancy
	refused int
}

func (r *checkCache) check(before occupancy, holds []*hold) *cachedCheck {
	q := r.latest[len(holds)]
	if q != nil && q.before == before && slices.EqualFunc(q.admissions, holds, func(e admission, h *hold) bool { return e == h.admission }) {
		return q
	}
	q = &cachedCheck{before: before, admissions: make([]admission, len(holds))}
	for i, h := range holds {
		q.admissions[i] = h.admission
	}
	q.after, q.refused = linearize(before, q.admissions)
	if r.latest == nil {
		r.latest = map[int]*cachedCheck{}
	}
	r.latest[len(holds)] = q
	return q
}

// firstRefused has porcupine linearize the valid holds against the lock model, and
// returns the earliest that has no place in any legal order, or nil.
//
// Each acquire is narrowed to its return and each release to its call, so a hold is
// blamed only for time in which it certainly stood. The operations are then points
// in one order: a release can ride on the next acquire, neighbours can be joined, the
// holders can be carried from one chunk to the next, and the search is linear. It
// therefore runs with no timeout, and porcupine never answers Unknown.
func (r *checkCache) firstRefused(holds []hold, locks int) (first *hold) {
	queue := r.byLock(holds, locks)
	var carried occupancy
	for len(queue) > 0 {
		n := 0
		for n < min(len(queue), chunkSize) && (first == nil || queue[n].begin < first.begin) {
			n++
		}
		if n == 0 { // this hold begins after the earliest conflict found so far, so it cannot be the first
			queue = queue[1:]
			continue
		}
		q := r.check(carried, queue[:n])
		carried = q.after
		if q.refused != none {
			first, n = queue[q.refused], q.refused+1
		}
		queue = queue[n:]
	}
	return first
}

// byLock lists the admitted holds lock by lock, each in their order, so that the holds of many small locks share one call of porcupine.
func (r *checkCache) byLock(holds []hold, locks int) []*hold {
	r.places = zeroed(r.places, locks+1)
	for i := range holds {
		if holds[i].admitted() {
			r.places[holds[i].lock+1]++
		}
	}
	for lock := range locks {
		r.places[lock+1] += r.places[lock]
	}
	r.queue = zeroed(r.queue, r.places[locks])
	for i := range holds {
		if h := &holds[i]; h.admitted() {
			r.queue[r.places[h.lock]] = h
			r.places[h.lock]++
		}
	}
	return r.queue
}

// linearize is one call of porcupine. It returns the state after the holds, or the
// index of the one that the model refuses.
func linearize(before occupancy, holds []admission) (after occupancy, refused int) {
	var reached struct {
		state occupancy
		index int
	}
	model := porcupine.Model{
		Init: func() any { return before },
		Step: func(state, input, _ any) (ok bool, next any) {
			o, start := state.(occupancy), input.(int)
			for i := start; i < min(start+stride, len(holds)); i++ {
				o, ok = o.admit(holds[i])
				reached.state, reached.index = o, i
				if !ok {
					return false, nil
				}
			}
			return true, o
		},
	}
	operations := make([]porcupine.Operation, 0, (len(holds)+stride-1)/stride)
	for i := 0; i < len(holds); i += stride {
		// Equal stamps would count as concurrent, so they are positions, not times.
		operations = append(operations, porcupine.Operation{Input: i, Call: int64(i), Return: int64(i)})
	}
	if porcupine.CheckOperations(model, operations) {
		return reached.state, none
	}
	return occupancy{}, reached.index
}

// exclusion returns the first conflict between valid holds, or nil.
func (t *tracker) exclusion() *Violation {
	refused := t.checkCache.firstRefused(t.holds, len(t.locks))
	if refused == nil {
		return nil
	}
	var others [2][]int // by mode, the events that began the other processes' holds
	seen := map[[2]int32]bool{}
	for i := range t.holds {
		h := &t.holds[i]
		key := [2]int32{h.contender, int32(h.mode)}
		if h.lock == refused.lock && h.contender != refused.contender && h.validAt(refused.begin) && !seen[key] {
			seen[key] = true
			others[h.mode] = append(others[h.mode], int(h.begin))
		}
	}
	last, lock := []int{int(refused.begin)}, lockName(t.contenders[refused.contender].name)
	v := &Violation{Property: Exclusion, Time: t.events[refused.begin].Time}
	if rivals := others[refused.mode.other()]; len(rivals) > 0 {
		v.Events = slices.Concat(rivals, last)
		others[refused.mode] = last
		v.Summary = fmt.Sprintf("%s %s for writing while %s it for reading",
			t.theyHold(others[Exclusive]), lock, t.theyHold(others[Shared]))
		return v
	}
	v.Events = slices.Concat(others[refused.mode], last)
	if len(v.Events) == 2 && lock == Leadership {
		v.Summary = t.list(v.Events) + " both lead"
	} else if len(v.Events) == 2 {
		v.Summary = fmt.Sprintf("%s both hold %s", t.list(v.Events), lock)
	} else {
		v.Summary = fmt.Sprintf("%s all hold %s, which has %s",
			t.list(v.Events), lock, prose.Count(int(refused.limit), "permit"))
	}
	return v
}
