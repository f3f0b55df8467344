// Package field ties an error to the setting that caused it, so that a reader
// can name the line of the file, or the flag.
package field

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Error is a bad value at Path, such as "plan[1].step.call".
type Error struct {
	Path string
	Err  error
}

func (e *Error) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// In places err, unless it is nil, inside the field or "[index]" called name.
func In(name string, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return &Error{name, err}
	case strings.HasPrefix(inner.Path, "["):
		return &Error{name + inner.Path, inner.Err}
	default:
		return &Error{name + "." + inner.Path, inner.Err}
	}
}

// Errorf makes an error in the field called name.
func Errorf(name, format string, args ...any) error {
	return &Error{name, fmt.Errorf(format, args...)}
}

// Within checks that a field's value is between low and high, inclusive.
func Within[T cmp.Ordered](name string, value, low, high T) error {
	if within := low <= value && value <= high; !within { // NaN is neither below nor above
		return Errorf(name, "must be from %v to %v, not %v", low, high, value)
	}
	return nil
}

// LineError is a mistake on a line of a file that belongs to no one setting.
type LineError struct {
	Line int
	Err  error
}

func (e LineError) Error() string { return e.Err.Error() }

// AtLine places err on a line. Line zero stands for the whole file.
func AtLine(line int, err error) error {
	if line == 0 {
		return err
	}
	return LineError{line, err}
}
