// Command bench reruns the comparisons that the README quotes. From the root of the repository:
//
//	go run ./bench                 # all of them
//	go run ./bench run explore     # or some: run, explore, check and test
//
// explore needs spin and gcc, and test needs a JDK and Curator with its test jar. On Debian:
//
//	apt-get install spin gcc default-jdk-headless libcurator-recipes-java libcurator-test-java
//
// Every figure is of a whole process, so it includes starting up and reporting.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"text/tabwriter"
)

// A comparison is named after the command of zksim that it measures.
type comparison struct {
	name, title string
	run         func(*bench) error
}

var comparisons = []comparison{
	{"run", "run fenced on one worker, against a bare quorum write under testing/synctest", (*bench).simulate},
	{"explore", "explore textbook with one expiry, against Spin", (*bench).explore},
	{"check", "check on a million operations by 200 clients", (*bench).check},
	{"test", "test on Curator's mutex, against Curator's TestingCluster", (*bench).test},
}

// bench is what the comparisons share.
type bench struct {
	ctx context.Context
	// dir is a temporary directory, in which zksim is the program.
	dir, zksim string
	repeats    int
	classPath  string
	table      *tabwriter.Writer
}

func main() {
	b := &bench{table: tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)}
	flag.IntVar(&b.repeats, "repeats", 3, "how often to measure what takes only seconds; the median counts")
	flag.StringVar(&b.classPath, "classpath", "/usr/share/java/curator-recipes.jar:/usr/share/java/curator-test.jar", "Curator's jars")
	flag.Parse()
	if err := b.compare(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// compare goes on after a comparison that fails, since that may only lack a program.
func (b *bench) compare(names []string) (err error) {
	for _, name := range names {
		if !slices.ContainsFunc(comparisons, func(c comparison) bool { return c.name == name }) {
			return fmt.Errorf("there is no comparison %q; go doc ./bench lists them", name)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "zksim-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	b.ctx, b.dir, b.zksim = ctx, dir, filepath.Join(dir, "zksim")
	if _, err := measure(b.command("go", "build", "-o", b.zksim, "./cmd/zksim")); err != nil {
		return fmt.Errorf("run this from the root of the repository: %w", err)
	}
	for _, c := range comparisons {
		if ctx.Err() != nil || len(names) > 0 && !slices.Contains(names, c.name) {
			continue
		}
		fmt.Printf("\nzksim %s\n\n", c.title)
		err = errors.Join(err, c.run(b), b.table.Flush())
	}
	return err
}

// row adds a line to the table, whose cells are parted by tabs.
func (b *bench) row(format string, cells ...any) {
	_, _ = fmt.Fprintf(b.table, "  "+format+"\n", cells...) // Flush has the error
}
