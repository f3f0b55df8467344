package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/history"
)

// usage is what a process has printed and cost. Its CPU time is user and system time, with that of the children that it waited for.
type usage struct {
	output              []byte
	cpuSeconds, seconds float64
	peakMiB             float64
}

func (b *bench) command(program string, args ...string) *exec.Cmd {
	return exec.CommandContext(b.ctx, program, args...)
}

// measure runs a command. The usage is valid even if its exit code is an error.
func measure(c *exec.Cmd) (usage, error) {
	var stdout, stderr bytes.Buffer
	c.Stdout, c.Stderr = &stdout, &stderr
	start := time.Now()
	err := c.Run()
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s%s", c, err, &stdout, &stderr)
	}
	state := c.ProcessState
	if state == nil {
		return usage{}, err
	}
	return usage{stdout.Bytes(), (state.UserTime() + state.SystemTime()).Seconds(), time.Since(start).Seconds(), peakMiB(state)}, err
}

// median measures some times, and keeps the middle one by CPU time.
func (b *bench) median(once func() (usage, error)) (usage, error) {
	all := make([]usage, max(b.repeats, 1))
	for i := range all {
		var err error
		if all[i], err = once(); err != nil {
			return usage{}, err
		}
	}
	slices.SortFunc(all, func(a, b usage) int { return cmp.Compare(a.cpuSeconds, b.cpuSeconds) })
	return all[len(all)/2], nil
}

// number reads the figure that a pattern's first group finds in the output.
func (u usage) number(pattern string) (float64, error) {
	found := regexp.MustCompile(pattern).FindSubmatch(u.output)
	if found == nil {
		return 0, fmt.Errorf("expected %s in:\n%s", pattern, u.output)
	}
	return strconv.ParseFloat(string(found[1]), 64)
}

// report is as much of zksim's JSON as the comparisons need.
type report struct {
	Verdict                history.Verdict
	Runs, Messages, States float64
}

func (b *bench) zksimCommand(verb string, args ...string) *exec.Cmd {
	return b.command(b.zksim, slices.Concat([]string{verb, "--json", "--out", b.dir}, args)...)
}

// expect measures a command of zksim. A figure counts only beside the right verdict.
func (r *report) expect(want history.Verdict, c *exec.Cmd) (usage, error) {
	u, err := measure(c)
	if unread := json.Unmarshal(u.output, r); unread != nil {
		return u, cmp.Or(err, unread)
	}
	if r.Verdict != want {
		return u, fmt.Errorf("%v: the verdict is not %s:\n%s", c, want, u.output)
	}
	return u, nil
}
