package history

import "sync"

// A search checks thousands of short histories a second, and each takes over the memory of an earlier one.
var spareOutlines = sync.Pool{New: func() any { return &Outline{} }}

const shortHistory = 4096 // events

// zeroed is make([]T, n), in the memory of old if that is enough.
func zeroed[T any](old []T, n int) []T {
	if n > cap(old) {
		return make([]T, n)
	}
	clear(old[:n])
	return old[:n]
}

// emptied is make(map[K]V), in the memory of old if there is one.
func emptied[K comparable, V any](old map[K]V) map[K]V {
	if old == nil {
		return map[K]V{}
	}
	clear(old)
	return old
}
