//go:build unix

package atexit

import "syscall"

const hasShell = true

// OwnSession makes a process the leader of a new session and group.
func OwnSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
