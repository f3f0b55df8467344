//go:build unix

package localzk

import "syscall"

var errPlatform error

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
