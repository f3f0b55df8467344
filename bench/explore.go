package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zksim/zksim/history"
)

//go:embed spin/queue_lock.pml
var spinModel []byte

// Spin has no symmetry reduction, so beyond this many clients its model has to have them join the queue in order.
const mostPlainClients = 6

func (b *bench) explore() error {
	b.row("clients\tSpin's model\tits states\tits CPU-seconds\tof which searching\tzksim's states\tits CPU-seconds\tratio")
	for _, clients := range []int{6, 8, 10} {
		var r report
		ours, err := b.median(func() (usage, error) {
			return r.expect(history.Pass, b.zksimCommand("explore", "textbook", "--clients", fmt.Sprint(clients), "--faults", "expire", "--max-faults", "1"))
		})
		if err != nil {
			return err
		}
		model, defines := "plain", []string{fmt.Sprint("-DN=", clients), "-DF=1"}
		if clients > mostPlainClients {
			model, defines = "reduced by hand", append(defines, "-DSYM")
		}
		search, total, err := b.spin(defines)
		if err != nil {
			return err
		}
		states, err := search.number(`errors: 0\s+(\d+) states, stored`)
		if err != nil {
			return err
		}
		b.row("%d\t%s\t%.0f\t%.2f\t%.2f\t%.0f\t%.2f\t%.1f", clients, model, states, total, search.cpuSeconds, r.States, ours.cpuSeconds, total/ours.cpuSeconds)
	}
	return nil
}

// spin generates a verifier, compiles it and runs it. It returns the usage of that run, and the CPU time of all three.
func (b *bench) spin(defines []string) (search usage, cpuSeconds float64, err error) {
	const file = "queue_lock.pml"
	if err := os.WriteFile(filepath.Join(b.dir, file), spinModel, 0o600); err != nil {
		return search, 0, err
	}
	for _, words := range [][]string{
		append(append([]string{"spin"}, defines...), "-a", file),
		{"gcc", "-w", "-O2", "-DSAFETY", "-o", "pan", "pan.c"},
		{filepath.Join(b.dir, "pan")},
	} {
		c := b.command(words[0], words[1:]...)
		c.Dir = b.dir
		if search, err = measure(c); err != nil {
			return search, 0, err
		}
		cpuSeconds += search.cpuSeconds
	}
	return search, cpuSeconds, nil
}
