package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/textfile"
)

// source remembers where in a file each setting stood.
type source struct {
	name string
	// lines is by path, such as "plan[1].step". A setting with no entry is on its parent's line.
	lines map[string]int
}

// lineError is a mistake that belongs to no one setting.
type lineError struct {
	line int
	error
}

// readSource returns a file's text as UTF-8, unless it is too long for its format.
func readSource(name string, r io.Reader, format string, maxMiB int) (source, []byte, error) {
	s := source{name, map[string]int{}}
	most, tooLong := int64(maxMiB)<<20, fmt.Errorf("a %s may be at most %d MiB", format, maxMiB)
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > most {
			return s, nil, tooLong
		}
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), most+1))
	if int64(len(text)) > most {
		err = tooLong
	}
	return s, text, err
}

// Locate adds the file's name to an error about its contents, and the line of
// the setting at fault.
func (s *source) Locate(err error) error {
	if s.name == "" {
		return err
	}
	if at, ok := errors.AsType[lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", s.name, at.line, err)
	}
	if setting, ok := errors.AsType[*field.Error](err); ok {
		// A setting that is missing is reported at the entry that should hold it.
		for path := setting.Path; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
			if line, ok := s.lines[path]; ok {
				return fmt.Errorf("%s:%d: %w", s.name, line, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// checkVersion must come before any other check, since a newer file may have keys that we lack.
func checkVersion(format string, version, newest int) error {
	if version > newest {
		return field.Errorf("version", "this is a version %d %s, and this zksim reads up to version %d", version, format, newest)
	}
	if version < 1 {
		return field.Errorf("version", "there is no version %d", version)
	}
	return nil
}
