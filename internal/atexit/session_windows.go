package atexit

import "syscall"

const hasShell = false

// ownSession does nothing here.
func ownSession() *syscall.SysProcAttr { return nil }
