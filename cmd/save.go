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
)

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_+-]+`)

// fileName makes text the start of a name that any system takes. Callers add
// a dash and more, so it never comes out as a Windows device, such as NUL.
func fileName(text string) string {
	const mostBytes = 150 // of the usual 255
	name := unsafeInFileName.ReplaceAllString(text, "-")
	return strings.ToValidUTF8(name[:min(len(name), mostBytes)], "")
}

// save writes a file into dir, and numbers its name sooner than overwrite a different one.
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
	err := create(path, text)
	if err != nil && holds(path, text) {
		return nil
	}
	return err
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
