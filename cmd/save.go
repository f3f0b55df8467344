package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zksim/zksim/history"
)

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_+-]+`)

// fileName makes text the start of a name that any system takes. Callers add
// a dash and more, so it never comes out as a Windows device, such as NUL.
func fileName(text string) string {
	const mostBytes = 150 // of the usual 255
	name := unsafeInFileName.ReplaceAllString(text, "-")
	return strings.ToValidUTF8(name[:min(len(name), mostBytes)], "")
}

// save writes a file into dir. If a different file has that name, it adds a number to the name.
func save(noun, dir, stem, extension string, contents func() ([]byte, error)) (path string, err error) {
	text, err := contents()
	if err == nil {
		err = os.MkdirAll(filepath.Clean(dir), 0o777)
	}
	if err == nil {
		path, err = firstFree(filepath.Join(dir, stem), extension, func(path string) error { return writeNew(path, text) })
	}
	if err != nil {
		return "", internalError{fmt.Errorf("cannot save the %s: %w", noun, err)}
	}
	return path, nil
}

// firstFree tries the plain name and then numbered ones, for as long as claim fails with fs.ErrExist.
func firstFree(stem, extension string, claim func(path string) error) (string, error) {
	for path, n := stem+extension, 2; ; path, n = fmt.Sprintf("%s-%d%s", stem, n, extension), n+1 {
		if err := claim(path); !errors.Is(err, fs.ErrExist) {
			return path, err
		}
	}
}

// writeNew fails with fs.ErrExist if path has other contents.
func writeNew(path string, text []byte) error {
	if err := create(path, text); err != nil && !holds(path, text) {
		return err
	}
	return nil
}

// create makes a file that was not there, and leaves no part of one behind.
func create(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func holds(path string, text []byte) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(text)) {
		return false
	}
	old, err := os.ReadFile(path)
	return err == nil && bytes.Equal(old, text)
}

// checkHistoryPath refuses a --history that is clearly a mistake, before any work is done.
func checkHistoryPath(path string) error { return checkOutputPath("--history", path) }

func checkOutputPath(flag, path string) error {
	if path == "-" {
		return fmt.Errorf("%s: name a file, since standard output has the verdict", flag)
	}
	if f, ok := formatOf(path, scenarioFormat, counterexampleFormat); ok {
		return fmt.Errorf("%s: %s is %s; name another file", flag, path, f.noun)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s: %s is a directory; name a file", flag, path)
	}
	return nil
}

// saveHistory writes to exactly the given path, since a script will check that file next. If a different file is there, it is
// renamed first.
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
		if a.isWrittenInPlace(path) {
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

// isWrittenInPlace reports whether path is a device, a pipe, or an empty file such as mktemp leaves. An empty file that was created
// after this program started may be one that another process is still writing.
func (a *app) isWrittenInPlace(path string) bool {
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
