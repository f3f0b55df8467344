package workload

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Optional has the interfaces that a lock implements beyond Acquire and Release. Those that it lacks are nil.
type Optional struct {
	Losable   recipes.Losable
	Fencing   recipes.Fencing
	ReadWrite recipes.ReadWrite
	Polled    Polled
}

// Polled is a lock whose lost signal is a PolledSignal.
type Polled interface {
	// Confirm comes after an acquire whose last answer was in that session, and before the judge is told of the hold.
	// It returns the session on which the hold rests. After an error there is nothing to release.
	Confirm(znode.SessionID) (znode.SessionID, error)
}

// PolledSignal is a lost signal that knows only the last answer of a flag.
type PolledSignal interface {
	recipes.Signal
	// Refresh blocks until the flag has been read again.
	Refresh()
	// Overstay is called if it has not fired a whole grace after its session was known to have ended. It may still fire then.
	Overstay()
	// Doubt says why it has fired, unless the flag has said no.
	Doubt() string
}

// Wrapper is a lock that wraps another, and so cannot say by its type what it offers.
type Wrapper interface{ Optional() Optional }

func optionalOf(lock recipes.Lock) (optional Optional) {
	if wrapper, ok := lock.(Wrapper); ok {
		return wrapper.Optional()
	}
	optional.Losable, _ = lock.(recipes.Losable)
	optional.Fencing, _ = lock.(recipes.Fencing)
	optional.ReadWrite, _ = lock.(recipes.ReadWrite)
	return optional
}

// checkedTypes has each type of lock that checkOptional has passed.
var checkedTypes sync.Map

// checkOptional panics if a lock has a method with the name of an optional one, but another signature or receiver.
func checkOptional(lock recipes.Lock) {
	kind := reflect.TypeOf(lock)
	if _, passed := checkedTypes.Load(kind); passed {
		return
	}
	if _, wraps := lock.(Wrapper); !wraps {
		if err := CheckMethods[everyOptional](lock); err != nil {
			panic(err)
		}
	}
	checkedTypes.Store(kind, true)
}

type everyOptional interface {
	recipes.Losable
	recipes.Fencing
	recipes.ReadWrite
}

// CheckMethods refuses a lock with a method that is almost one of the interface Methods,
// since the check that depends on that method would otherwise be skipped without a word.
func CheckMethods[Methods, Lock any](lock Lock) error {
	value := reflect.ValueOf(lock)
	for want := range reflect.TypeFor[Methods]().Methods() {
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
