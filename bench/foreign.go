package main

import (
	"fmt"
	"path/filepath"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/jdk"
)

// The runs of both sides mostly wait in real time, so each has several under way at once, and starts them for this long.
const testSeconds, clustersAtOnce = 30, 16

// test counts against zksim the time in which it compiles the lock, and shrinks and repeats the failures that it finds.
func (b *bench) test() error {
	var r report
	ours, err := r.expect(history.Fail, b.zksimCommand("test", "examples/curator-mutex/Contender.java", "--classpath", b.classPath, "--duration", fmt.Sprint(testSeconds, "s")))
	if err != nil {
		return err
	}
	java, err := jdk.Find("java")
	if err != nil {
		return err
	}
	theirs, err := measure(b.command(java, "-cp", b.classPath, "-Djava.io.tmpdir="+b.dir,
		filepath.Join("bench", "testingcluster", "Baseline.java"), fmt.Sprint(testSeconds), fmt.Sprint(clustersAtOnce)))
	if err != nil {
		return err
	}
	runs, err := theirs.number(`(\d+) runs in`)
	if err != nil {
		return err
	}
	b.row("\truns\tseconds\truns a second\tratio")
	b.row("zksim\t%.0f\t%.0f\t%.1f\t%.1f", r.Runs, ours.seconds, r.Runs/ours.seconds, r.Runs/ours.seconds/(runs/theirs.seconds))
	b.row("TestingCluster\t%.0f\t%.0f\t%.1f\t1", runs, theirs.seconds, runs/theirs.seconds)
	return nil
}
