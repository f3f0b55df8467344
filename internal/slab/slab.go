// Package slab hands out the same memory run after run. A run makes hundreds of
// small values that all die when it ends, and reusing them spares the collector
// and stays in the processor's cache.
package slab

// Slab is room for some values of one type. The zero Slab has none, and allocates.
type Slab[T any] struct {
	items []T
	used  int
}

// size covers a run of the default size. A larger run allocates the rest.
const size = 256

// Recycle takes back every value, which nothing may use from now on.
func (s *Slab[T]) Recycle() {
	if s.items == nil {
		s.items = make([]T, size)
	}
	clear(s.items[:s.used])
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
