package model_test

import (
	"runtime/debug"
	"testing"
)

// The searches are small and many, so the collector would otherwise run all the time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	m.Run()
}
