package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zksim/zksim/history"
)

// checkHistoryPath refuses, before the work, a --history that is surely a slip.
func checkHistoryPath(path string) error {
	if path == "-" {
		return errors.New("--history: name a file, since standard output has the verdict")
	}
	if f, ok := formatOf(path, scenarioFormat, counterexampleFormat); ok {
		return fmt.Errorf("--history: %s is %s; name another file", path, f.noun)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("--history: %s is a directory; name a file", path)
	}
	return nil
}

// saveHistory gives the new history the name that was asked for, since a script will
// check that next. It is a different earlier file that gets a numbered name.
func (a *app) saveHistory(path string, events []history.Event) error {
	var text bytes.Buffer
	err := history.Write(&text, events)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	for err == nil {
		if err = writeNew(path, text.Bytes()); !errors.Is(err, fs.ErrExist) {
			break
		}
		if a.isOutlet(path) {
			err = os.WriteFile(path, text.Bytes(), 0o666)
			break
		}
		err = setAside(path)
	}
	if err != nil {
		return internalError{fmt.Errorf("cannot save the history: %w", err)}
	}
	return nil
}

// isOutlet reports whether path is there to be written to: a device, a pipe, or an empty file
// such as mktemp leaves. An empty file that is younger than this program is another's work in hand.
func (a *app) isOutlet(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || info.Size() == 0 && info.ModTime().Before(a.began))
}

// setAside renames a file, unless another process has just done so.
func setAside(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a link to a file that would be overwritten, or to none", path)
	}
	extension := filepath.Ext(path)
	aside, err := firstFree(strings.TrimSuffix(path, extension)+"-earlier", extension, func(path string) error { return create(path, nil) })
	if err != nil {
		return err
	}
	if err := os.Rename(path, aside); errors.Is(err, fs.ErrNotExist) {
		return os.Remove(aside)
	} else if err != nil {
		return errors.Join(err, os.Remove(aside))
	}
	note(fmt.Sprintf("what was in %s is now in %s", path, aside))
	return nil
}
