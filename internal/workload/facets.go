package workload

import "github.com/zksim/zksim/recipes"

// Facets are what a lock offers beyond Acquire and Release. Those that it lacks are nil.
type Facets struct {
	Losable   recipes.Losable
	Fencing   recipes.Fencing
	ReadWrite recipes.ReadWrite
}

// Faceted is a lock that wraps another, and so cannot say by its type what it offers.
type Faceted interface{ Facets() Facets }

func facetsOf(lock recipes.Lock) (facets Facets) {
	if wrapper, ok := lock.(Faceted); ok {
		return wrapper.Facets()
	}
	facets.Losable, _ = lock.(recipes.Losable)
	facets.Fencing, _ = lock.(recipes.Fencing)
	facets.ReadWrite, _ = lock.(recipes.ReadWrite)
	return facets
}
