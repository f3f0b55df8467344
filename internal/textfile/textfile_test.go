package textfile_test

import (
	"io"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/textfile"
)

func TestNewReader(t *testing.T) {
	for saved, want := range map[string]string{
		"":                      "",
		"aé":                    "aé",
		"\xef\xbb\xbfaé":        "aé",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"caf\xe9":               "caf\xe9", // left for the parser to refuse
	} {
		got, err := io.ReadAll(textfile.NewReader(strings.NewReader(saved)))
		if err != nil || string(got) != want {
			t.Errorf("%q reads as %q, %v; want %q", saved, got, err, want)
		}
	}
}
