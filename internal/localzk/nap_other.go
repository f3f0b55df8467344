//go:build !linux

package localzk

import "time"

func nap(d time.Duration) { time.Sleep(d) }
