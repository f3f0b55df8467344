package localzk

import (
	"os"
	"syscall"
)

// reservePort binds a socket and never listens on it. Linux then picks that port for nobody else,
// and refuses connections to it, but lets the server bind it too.
func reservePort() (port, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return port{}, os.NewSyscallError("socket", err)
	}
	claim := os.NewFile(uintptr(fd), "reserved port")
	number, err := bindShared(fd)
	if err != nil {
		shut(claim)
		return port{}, os.NewSyscallError("bind", err)
	}
	return port{number, claim}, nil
}

func bindShared(fd int) (int, error) {
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	// Set before the bind, this could land the socket on a port that is reserved already.
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	address, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return address.(*syscall.SockaddrInet4).Port, nil
}
