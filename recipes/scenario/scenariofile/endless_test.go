package scenariofile

import (
	"io"
	"strings"
	"testing"
)

func TestAWrongFileIsNotReadToItsEnd(t *testing.T) {
	const size = 8 << 20
	for _, text := range []string{"\x00", "y\n", "1\n", "[", `{"a":`} {
		file := strings.Repeat(text, size/len(text))
		for name, read := range map[string]func(io.Reader) error{
			"counterexample": func(r io.Reader) error { _, err := ReadCounterexample("f", r); return err },
			"shards":         func(r io.Reader) error { _, err := ReadParts("f", r); return err },
		} {
			r := strings.NewReader(file)
			if err := read(r); err == nil || r.Len() < size/2 {
				t.Errorf("%s of %q: %d bytes are left, with error %v", name, text, r.Len(), err)
			}
		}
	}
}
