// Package jdk finds Java's programs.
package jdk

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Find returns the path of java or javac: under JAVA_HOME if that is set, and else on PATH.
func Find(program string) (string, error) {
	name, absent := program, fmt.Errorf("there is no %s on PATH", program)
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name, absent = filepath.Join(home, "bin", program), fmt.Errorf("JAVA_HOME (%s) has no bin/%s", home, program)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", absent
	}
	return filepath.Abs(path)
}
