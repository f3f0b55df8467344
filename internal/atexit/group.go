package atexit

import (
	"fmt"
	"os/exec"
)

// StartGroup starts a command as the leader of a new process group. The job kills that whole group, since the
// command may have children, and then removes the files given.
func StartGroup(cmd *exec.Cmd, files ...string) (*Job, error) {
	// The job comes first, or this program could be killed while it starts the job, and leave the command running.
	job, err := start(`read -r group; read -r _; [ -z "$group" ] || kill -s KILL -- "-$group"; rm -rf -- "$@"`, files...)
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = ownSession()
	if err := cmd.Start(); err != nil {
		job.Run()
		return nil, err
	}
	if job.cmd != nil {
		_, _ = fmt.Fprintln(job.Lease, cmd.Process.Pid) // only a job that someone has killed does not read it
	}
	return job, nil
}
