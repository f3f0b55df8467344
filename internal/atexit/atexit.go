// Package atexit tidies up however this program ends, even if it is killed. Each job is a small shell script
// that waits for a pipe to close, because the kernel closes this program's end in any case.
package atexit

import (
	"os"
	"os/exec"
)

// Shell returns a script that runs in a session of its own, out of reach of the terminal's signals.
func Shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", "trap '' INT HUP TERM PIPE\n" + script, "zksim-guard"}, args...)...)
	cmd.SysProcAttr = ownSession()
	return cmd
}

// Job is a script that is waiting to run.
type Job struct {
	// Lease is the pipe. A process that inherits it puts the job off until it has ended too.
	Lease *os.File
	cmd   *exec.Cmd
}

// start prepares a job, whose script first reads its input to the end. Where there is no shell, the job does nothing.
func start(script string, args ...string) (*Job, error) {
	if !hasShell {
		return &Job{}, nil
	}
	input, lease, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }() // the script has its own copy
	job := &Job{lease, Shell(script, args...)}
	job.cmd.Stdin = input
	if err := job.cmd.Start(); err != nil {
		_ = lease.Close() // nothing has been written
		return nil, err
	}
	return job, nil
}

// Run has the job done now, and waits for it. Whether it has worked is for the caller to see.
func (j *Job) Run() {
	if j.cmd != nil {
		_ = j.Lease.Close()
		_ = j.cmd.Wait()
	}
}
