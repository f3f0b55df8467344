// Package waittest lets tests wait for what happens in real time.
package waittest

import (
	"testing"
	"time"
)

// Patience is how long a test waits before it fails. Only a failing test waits it out, so it allows for a busy machine.
const Patience = time.Minute

// Within reports whether a condition comes true before the limit.
func Within(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Until ends the test unless the condition, which what describes, comes true.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !Within(Patience, condition) {
		t.Fatal("gave up waiting: ", what)
	}
}

// Go runs f on a goroutine of its own, and returns where its result will arrive.
func Go(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// Receive ends the test unless something arrives.
func Receive[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(Patience):
		t.Fatal("nothing arrived")
	}
	return value
}
