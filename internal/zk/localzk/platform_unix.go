//go:build unix

package localzk

var errPlatform error
