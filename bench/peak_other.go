//go:build !linux

package main

import "os"

// peakMiB is known only on Linux.
func peakMiB(*os.ProcessState) float64 { return 0 }
