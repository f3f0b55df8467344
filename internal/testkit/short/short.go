// Package short keeps go test -short quick.
package short

import "testing"

// Seeds is n, or a tenth of it under -short.
func Seeds(n int64) int64 {
	if testing.Short() {
		return max(n/10, 1)
	}
	return n
}

// Skip skips, under -short, a test that takes seconds.
func Skip(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}
