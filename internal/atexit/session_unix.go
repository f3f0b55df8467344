//go:build unix

package atexit

import "syscall"

const hasShell = true

// ownSession makes a process the leader of a new session and group.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
