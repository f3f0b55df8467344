//go:build !linux

package cmd

// memoryRoom knows of no limit here.
func memoryRoom() (mebibytes int, setBy string) { return 0, "" }
