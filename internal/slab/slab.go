// Package slab hands out the same memory run after run. A run makes hundreds of
// small values that all die when it ends, and reusing them spares the collector
// and stays in the processor's cache.
package slab

// Slab is room for some values of one type. The zero Slab has none, and allocates.
type Slab[T any] struct {
	items []T
	used  int
}

// A run allocates what does not fit. A slab that it has half filled doubles for the next run, up to mostItems.
const leastItems, mostItems = 64, 4096

// Recycle takes back every value, which nothing may use from now on.
func (s *Slab[T]) Recycle() {
	if s.used*2 >= len(s.items) && len(s.items) < mostItems {
		s.items = make([]T, max(2*len(s.items), leastItems))
	} else {
		clear(s.items[:s.used])
	}
	s.used = 0
}

// RecycleUnless is Recycle, unless the next values are to be kept beyond their run. Then they are allocated.
func (s *Slab[T]) RecycleUnless(kept bool) {
	if kept {
		*s = Slab[T]{}
	} else {
		s.Recycle()
	}
}

// Make is make([]T, n).
func (s *Slab[T]) Make(n int) []T {
	if s.used+n > len(s.items) || n == 0 {
		return make([]T, n)
	}
	s.used += n
	return s.items[s.used-n : s.used : s.used]
}

// New returns a pointer to a zero value.
func (s *Slab[T]) New() *T {
	if s.used == len(s.items) {
		return new(T)
	}
	s.used++
	return &s.items[s.used-1]
}

// Without takes the i'th item out of a list. Unlike slices.Delete it leaves a stale item beyond
// the end, and so makes no call into the runtime for the lists of one item that are usual here.
func Without[T any](list []T, i int) []T {
	if i+1 < len(list) {
		copy(list[i:], list[i+1:])
	}
	return list[:len(list)-1]
}
