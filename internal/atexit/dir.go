package atexit

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// Dir is a temporary directory that does not outlast this program.
type Dir struct {
	Path string
	*Job
}

// NewDir makes one whose name begins with prefix.
func NewDir(prefix string) (*Dir, error) {
	path, err := filepath.Abs(filepath.Join(os.TempDir(), prefix+rand.Text()))
	if err != nil {
		return nil, err
	}
	// The job comes first, so that the directory is never without one.
	job, err := start(`read -r _; rm -rf -- "$1"`, path)
	if err != nil {
		return nil, err
	}
	d := &Dir{path, job}
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, errors.Join(err, d.Remove())
	}
	return d, nil
}

// Remove may be called once every process that has the lease is dead.
func (d *Dir) Remove() error {
	d.Run()
	return os.RemoveAll(d.Path)
}
