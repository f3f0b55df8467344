//go:build !linux

package finesleep

import "time"

// For is a short sleep.
func For(d time.Duration) { time.Sleep(d) }
