package search

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/recipes/scenario"
)

// Batch is the outcome of consecutive seeds.
type Batch struct {
	*Tally
	// Found has the first failure with each ID.
	Found []scenario.Finding
	// Last is set if the search is to stop at the last of those.
	Last bool
	// shown is the search's first run, if that was asked for.
	shown *scenario.Run
	err   error
}

func (b *Batch) has(id scenario.FailureID) bool {
	return slices.ContainsFunc(b.Found, func(f scenario.Finding) bool { return f.ID == id })
}

// Extend adds the batch of the seeds that come next.
func (b *Batch) Extend(next *Batch) {
	b.takeFailures(next, b.Runs)
	b.Append(next.Tally)
}

// takeFailures adds those of a later batch that are new. That batch came after so many runs.
func (b *Batch) takeFailures(later *Batch, runsBefore int64) {
	for _, f := range later.Found {
		if f.Runs += runsBefore; !b.has(f.ID) {
			b.Found = append(b.Found, f)
		}
	}
	b.Last = later.Last
}

// adder adds up batches in seed order, whichever ends first, and stops the search at an error or at its last batch.
type adder struct {
	progress func(runs int64)
	tell     func(scenario.Finding)
	stop     context.CancelFunc
	// unordered adds each batch as it ends.
	unordered bool

	mu    sync.Mutex
	total Batch
	// early has the batches that wait for those before them, by the offset of their first seed.
	early map[int64]*Batch
	// queue has the failures to shrink, as indexes of the total's. One that a graver failure may yet cover is held back until the seeds are done.
	queue []int
	// ready has an entry for each of those that a worker has claimed, and told counts those that have been passed on.
	ready []bool
	told  int
}

func (a *adder) add(offset int64, b *Batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	total := &a.total
	if a.unordered {
		offset = total.Runs
	}
	a.early[offset] = b
	for b := a.early[total.Runs]; b != nil && !total.Last && total.err == nil; b = a.early[total.Runs] {
		delete(a.early, total.Runs)
		before, queued := len(total.Found), len(a.queue)
		total.Extend(b)
		for i := before; i < len(total.Found); i++ {
			if !judge.MayBeCovered(total.Found[i].ID) {
				a.queue = append(a.queue, i)
			}
		}
		slices.SortStableFunc(a.queue[queued:], func(i, j int) int { return total.Found[i].ID.Gravity() - total.Found[j].ID.Gravity() })
		total.shown, total.err = cmp.Or(b.shown, total.shown), b.err
		if a.progress != nil {
			a.progress(b.Runs)
		}
	}
	if total.Last || total.err != nil {
		a.stop()
	}
}

// claim hands out the next failure that has yet to be shrunk, if there is one.
func (a *adder) claim() (index int, f scenario.Finding, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if index = len(a.ready); index == len(a.queue) || a.total.err != nil {
		return 0, f, false
	}
	a.ready = append(a.ready, false)
	return index, a.total.Found[a.queue[index]], true
}

// handBack stores a claimed failure once it has been shrunk, and passes on those that are now next in order.
func (a *adder) handBack(index int, f scenario.Finding) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total.Found[a.queue[index]], a.ready[index] = f, true
	for ; a.tell != nil && a.total.err == nil && a.told < len(a.ready) && a.ready[a.told]; a.told++ {
		a.tell(a.total.Found[a.queue[a.told]])
	}
}

// close ends the adding. An error, such as a recipe's escape, outranks whatever the seeds have shown.
func (a *adder) close(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total.err = cmp.Or(err, a.total.err) // which also keeps an abandoned worker from adding to the total
}

// addBeyondGap adds the failures that came after seeds that did not run, which only an interruption leaves. It reports whether any was new.
func (a *adder) addBeyondGap() bool {
	before := len(a.total.Found)
	for _, offset := range slices.Sorted(maps.Keys(a.early)) {
		if !a.total.Last {
			a.total.takeFailures(a.early[offset], offset)
		}
	}
	return len(a.total.Found) > before
}

// queueHeld queues the failures that were held back and that no other covers, and returns how many are left to shrink.
func (a *adder) queueHeld() int64 {
	distinct := Batch{Found: scenario.Distinct(a.total.Found)}
	for i, f := range a.total.Found {
		if distinct.has(f.ID) && !slices.Contains(a.queue, i) {
			a.queue = append(a.queue, i)
		}
	}
	return int64(len(a.queue) - len(a.ready))
}
