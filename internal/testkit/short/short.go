// Package short keeps go test quick, and go test -short quicker.
package short

import "testing"

// Seeds is n with the tag live, a tenth of it under -short, and otherwise a quarter.
func Seeds(n int64) int64 {
	switch {
	case testing.Short():
		return max(n/10, 1)
	case !Thorough:
		return max(n/4, 1)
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

// Thorough is set by a file of the package under test that has the tag live, so that CI knows to run that package with the tag.
var Thorough bool

// SkipUnlessThorough skips a test that takes tens of seconds.
func SkipUnlessThorough(t testing.TB) {
	t.Helper()
	if !Thorough {
		t.Skip("it is slow, so it needs the tag live")
	}
}
