package finesleep

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// For is a short, exact sleep. On Linux, Go's own timers can be a millisecond late, and a
// sleeping system call would keep other goroutines from running.
func For(d time.Duration) {
	due := time.Now().Add(d)
	if fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err == nil {
		timer := os.NewFile(uintptr(fd), "timer")
		defer func() { _ = timer.Close() }() // nothing is written to it
		if unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) == nil {
			_, _ = timer.Read(make([]byte, 8))
		}
	}
	time.Sleep(time.Until(due)) // nothing is left, unless one of those failed
}
