package slab

// Without takes the i'th item out of a list. Unlike slices.Delete it leaves a stale item beyond
// the end, and so makes no call into the runtime for the lists of one item that are usual here.
func Without[T any](list []T, i int) []T {
	if i+1 < len(list) {
		copy(list[i:], list[i+1:])
	}
	return list[:len(list)-1]
}
