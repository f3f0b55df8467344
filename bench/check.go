package main

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/zksim/zksim/history"
)

// check includes reading the file and saving a failure's page.
func (b *bench) check() error {
	b.row("history\tverdict\tMiB\tCPU-seconds\tpeak MiB")
	for _, row := range []struct {
		name string
		busyHistory
		piped bool
	}{
		{name: "mutex", busyHistory: busyHistory{syntax: compactJSON, locks: 1, together: 1}},
		{name: "mutex, from a pipe", busyHistory: busyHistory{syntax: compactJSON, locks: 1, together: 1}, piped: true},
		{name: "read-write, JSON with spaces", busyHistory: busyHistory{syntax: spacedJSON, locks: 1, together: 20, readers: true, failsLate: true}},
		{name: "semaphore", busyHistory: busyHistory{syntax: compactJSON, locks: 1, together: 50, failsLate: true}},
		{name: "100,000 mutexes", busyHistory: busyHistory{syntax: compactJSON, locks: 100_003, together: 1, failsLate: true}},
		{name: "read-write, EDN", busyHistory: busyHistory{syntax: edn, locks: 1, together: 20, readers: true, failsLate: true}},
	} {
		if err := b.checkHistory(row.name, row.busyHistory, row.piped); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) checkHistory(name string, h busyHistory, piped bool) (err error) {
	file, err := os.Create(filepath.Join(b.dir, "history"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriter(file)
	size := h.write(out, 1_000_000)
	if err := out.Flush(); err != nil {
		return err
	}
	want := history.Pass
	if h.failsLate {
		want = history.Fail
	}
	u, err := b.median(func() (usage, error) {
		c := b.zksimCommand("check", file.Name())
		if piped { // exec makes a pipe for any reader but a file
			c = b.zksimCommand("check", "-")
			c.Stdin = io.NewSectionReader(file, 0, math.MaxInt64)
		}
		return new(report).expect(want, c)
	})
	if err == nil {
		b.row("%s\t%s\t%d\t%.2f\t%.0f", name, want, size>>20, u.cpuSeconds, u.peakMiB)
	}
	return err
}
