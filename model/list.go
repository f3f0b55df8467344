package model

// list is an immutable list; nil is empty. Equal lists of one table are the same pointer.
type list[T comparable] struct {
	first T
	rest  *list[T]
}

func (l *list[T]) contains(matches func(T) bool) bool {
	return l != nil && (matches(l.first) || l.rest.contains(matches))
}

// lists makes and shares the lists of one type.
type lists[T comparable] struct{ cells interned[list[T], *list[T]] }

func (ls *lists[T]) prepend(first T, rest *list[T]) *list[T] {
	return ls.cells.get(list[T]{first, rest}, func(int) *list[T] { return &list[T]{first, rest} })
}

func (ls *lists[T]) append(l *list[T], last T) *list[T] {
	if l == nil {
		return ls.prepend(last, nil)
	}
	return ls.prepend(l.first, ls.append(l.rest, last))
}

// remove takes out the elements that match, among those that come before the tail.
func (ls *lists[T]) remove(l, tail *list[T], matches func(T) bool) *list[T] {
	switch {
	case l == tail:
		return l
	case matches(l.first):
		return ls.remove(l.rest, tail, matches)
	default:
		return ls.prepend(l.first, ls.remove(l.rest, tail, matches))
	}
}
