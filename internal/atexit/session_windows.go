package atexit

import "syscall"

const hasShell = false

// OwnSession does nothing here.
func OwnSession() *syscall.SysProcAttr { return nil }
