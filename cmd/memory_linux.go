package cmd

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"syscall"
)

// memoryRoom returns how large a heap is safe under the tightest limit on this process, and that limit's name. The name is empty if
// there is no limit. Under a ulimit it also keeps the process to few threads.
func memoryRoom() (mebibytes int, setBy string) {
	var size, resident, data, unused int64 // in pages
	_ = scanFile("/proc/self/statm", &size, &resident, &unused, &unused, &unused, &data)
	consider := func(name string, limit uint64, pages, reserve int64) {
		if limit > math.MaxInt32<<20 {
			return
		}
		// The heap passes its limit for a moment when a large table grows.
		room := int((int64(limit) - pages*int64(os.Getpagesize()) - reserve) / 2 >> 20)
		if setBy == "" || room < mebibytes {
			mebibytes, setBy = room, name
		}
	}
	// Go takes addresses a block at a time, and two to align one. The C library takes another for each thread, beside its stack, so there must be few.
	const block, stack, processors, mostThreads = 64 << 20, 8 << 20, 2, 8
	for resource, name := range map[int]string{syscall.RLIMIT_AS: "ulimit -v", syscall.RLIMIT_DATA: "ulimit -d"} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) != nil || limit.Cur > math.MaxInt32<<20 {
			continue
		}
		threads, _ := runtime.ThreadCreateProfile(nil)
		toCome := int64(max(mostThreads-threads, 1))
		if runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), processors)); resource == syscall.RLIMIT_AS {
			consider(name, limit.Cur, size, 2*block+toCome*(block+stack))
		} else {
			consider(name, limit.Cur, data, block+toCome*stack)
		}
	}
	for _, name := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		var bytes uint64
		if scanFile(name, &bytes) == nil {
			consider("the container's memory limit", bytes, resident, 0)
		}
	}
	return mebibytes, setBy
}

func scanFile(name string, values ...any) error {
	text, err := os.ReadFile(name)
	if err == nil {
		_, err = fmt.Sscan(string(text), values...)
	}
	return err
}
