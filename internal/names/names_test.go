package names_test

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/internal/names"
)

func TestIndex(t *testing.T) {
	known := []string{"drop", "crash-client", "crash-server"}
	for word, want := range map[string]string{
		"drop":           "0 <nil>",
		" Crash-Server ": "2 <nil>",
		"dorp":           `0 unknown fault "dorp"; did you mean "drop"?`,
		"crash_client":   `0 unknown fault "crash_client"; did you mean "crash-client"?`,
		"server":         `0 unknown fault "server"; did you mean "crash-server"?`,
		"crash":          `0 unknown fault "crash"; did you mean "crash-client" or "crash-server"?`,
		"flood":          `0 unknown fault "flood"; choose from drop, crash-client, crash-server`,
		"":               `0 unknown fault ""; choose from drop, crash-client, crash-server`,
	} {
		if got := fmt.Sprint(names.Index("fault", word, known)); got != want {
			t.Errorf("%q: got %s, want %s", word, got, want)
		}
	}
}
