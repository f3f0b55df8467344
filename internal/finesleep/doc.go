// Package finesleep sleeps for short times exactly, for delays that are being measured.
package finesleep

import "time"

// Longest is how much of a wait to leave to For, after an ordinary timer.
const Longest = 10 * time.Millisecond
