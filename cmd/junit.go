package cmd

import (
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

func bindJUnit(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "junit", "", "also write the verdict to this `file`, as JUnit XML")
}

// checkJUnitPath refuses a --junit that would overwrite anything but an earlier report, before any work is done.
func checkJUnitPath(path string) error {
	if err := checkOutputPath("--junit", path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !isJUnit(path) {
		return fmt.Errorf("--junit: %s is there already, and is no JUnit report; name another file", path)
	}
	return nil
}

func isJUnit(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it has only been read
	for decoder := xml.NewDecoder(io.LimitReader(file, 64<<10)); ; {
		token, err := decoder.Token()
		if root, ok := token.(xml.StartElement); ok || err != nil {
			return strings.HasPrefix(root.Name.Local, "testsuite")
		}
	}
}

// saveJUnit writes to exactly the given path, unless that is empty, since the CI system reads that file next.
func saveJUnit(path string, report func() ([]byte, error)) error {
	if path == "" {
		return nil
	}
	text, err := report()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return internalError{fmt.Errorf("cannot save the JUnit report: %w", err)}
	}
	return nil
}
