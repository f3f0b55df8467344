package scenario

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zksim/zksim/internal/field"
)

// Source says which file something was read from, and where in it each setting stood.
type Source struct {
	File string
	// Lines is by path, such as "plan[1].step". A setting with no entry is on its parent's line.
	Lines map[string]int
}

// Locate adds the file's name to an error about its contents, and the line of
// the setting at fault.
func (s *Source) Locate(err error) error {
	if s.File == "" {
		return err
	}
	if at, ok := errors.AsType[field.LineError](err); ok {
		return fmt.Errorf("%s:%d: %w", s.File, at.Line, err)
	}
	if setting, ok := errors.AsType[*field.Error](err); ok {
		// A setting that is missing is reported at the entry that should hold it.
		for path := setting.Path; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
			if line, ok := s.Lines[path]; ok {
				return fmt.Errorf("%s:%d: %w", s.File, line, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", s.File, err)
}
