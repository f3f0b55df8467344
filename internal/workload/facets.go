package workload

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/zksim/zksim/recipes"
)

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

// vetted has each type of lock that has passed vet.
var vetted sync.Map

// vet panics if a lock has nearly a facet.
func vet(lock recipes.Lock) {
	kind := reflect.TypeOf(lock)
	if _, passed := vetted.Load(kind); passed {
		return
	}
	if _, wraps := lock.(Faceted); !wraps {
		if err := CheckMethods[everyFacet](lock); err != nil {
			panic(err)
		}
	}
	vetted.Store(kind, true)
}

type everyFacet interface {
	recipes.Losable
	recipes.Fencing
	recipes.ReadWrite
}

// CheckMethods refuses a lock with a method that is nearly one of the interface Optional's,
// since the check that it brings on would be left out in silence.
func CheckMethods[Optional, Lock any](lock Lock) error {
	value := reflect.ValueOf(lock)
	for want := range reflect.TypeFor[Optional]().Methods() {
		method := value.MethodByName(want.Name)
		if _, byPointer := reflect.PointerTo(value.Type()).MethodByName(want.Name); byPointer && !method.IsValid() {
			return fmt.Errorf("the lock has %s only as a pointer, so return one", want.Name)
		}
		if method.IsValid() && method.Type() != want.Type {
			return fmt.Errorf("the lock's %s is a %v, not a %v; mend that, or hide it behind a wrapper", want.Name, method.Type(), want.Type)
		}
	}
	return nil
}
