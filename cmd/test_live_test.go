//go:build live

package cmd_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
)

func TestLiveJava(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/java", "JARS="+libraries.CuratorClassPath(t), "JAVA_HOME="+os.Getenv("JAVA_HOME"))
}

func TestLivePython(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/python", "PYTHON="+libraries.KazooPython(t))
}

// These are whole searches, which end at the first failure. They are in one script since each takes every processor.
func TestLiveKnownBugs(t *testing.T) {
	examples, err := filepath.Abs("../examples")
	if err != nil {
		t.Fatal(err)
	}
	runScripts(t, "testdata/known-bugs", "JARS="+libraries.CuratorClassPath(t), "JAVA_HOME="+os.Getenv("JAVA_HOME"), "EXAMPLES="+examples)
}
