package main

import (
	"os"
	"path/filepath"

	"github.com/zksim/zksim/history"
)

// simulate gives the baseline one processor, on which it is quickest.
func (b *bench) simulate() error {
	var r report
	ours, err := b.median(func() (usage, error) {
		return r.expect(history.Pass, b.zksimCommand("run", "fenced", "--workers", "1", "--seeds", "20000"))
	})
	if err != nil {
		return err
	}
	baseline := filepath.Join(b.dir, "baseline")
	if _, err := measure(b.command("go", "test", "-c", "-o", baseline, "./bench/internal/synctest")); err != nil {
		return err
	}
	theirs, err := b.median(func() (usage, error) {
		c := b.command(baseline, "-runs", "10000")
		c.Env = append(os.Environ(), "GOMAXPROCS=1")
		return measure(c)
	})
	if err != nil {
		return err
	}
	messages, err := theirs.number(`(\d+) messages`)
	if err != nil {
		return err
	}
	ourRate, theirRate := r.Messages/ours.cpuSeconds, messages/theirs.cpuSeconds
	b.row("\tmessages\tCPU-seconds\tmillion messages per CPU-second\tratio")
	b.row("zksim\t%.0f\t%.2f\t%.2f\t%.1f", r.Messages, ours.cpuSeconds, ourRate/1e6, ourRate/theirRate)
	b.row("synctest\t%.0f\t%.2f\t%.2f\t1", messages, theirs.cpuSeconds, theirRate/1e6)
	return nil
}
