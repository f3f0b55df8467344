package cmd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/names"
)

// wholeFlag is a number in decimal. pflag's own would take a padded 010 for eight.
type wholeFlag[T int | int64] struct{ value *T }

func whole[T int | int64](value *T) pflag.Value { return wholeFlag[T]{value} }

func (f wholeFlag[T]) Type() string   { return "int" }
func (f wholeFlag[T]) String() string { return fmt.Sprint(*f.value) }

func (f wholeFlag[T]) Set(text string) error {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange) || int64(T(n)) != n:
		return fmt.Errorf("%s is far out of range", text)
	case err != nil:
		return fmt.Errorf("expected a whole number, and found %q", text)
	}
	*f.value = T(n)
	return nil
}

// faultsFlag replaces the set when it is first given, and adds to it after that.
type faultsFlag struct {
	set   *faults.Set
	given bool
}

func (f *faultsFlag) Type() string { return "kinds" }

func (f *faultsFlag) String() string {
	if len(*f.set) == 0 {
		return string(faults.All)
	}
	return strings.Join(names.Strings(*f.set), ",")
}

func (f *faultsFlag) Set(text string) error {
	if !f.given {
		*f.set, f.given = nil, true
	}
	*f.set = append(*f.set, names.Split[faults.Set](text)...)
	return nil
}
