package simtest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/testkit/fuzztest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

const savedOrphan = `{"version": 1, "property": "orphan", "id": "orphan/release-failed", "seed": 3,
	"scenario": {"recipe": ["lock"], "servers": 3, "clients": 2, "threads": 1, "rounds": 1, "timing": {"tick": 2000000000, "session": 10000000000}},
	"changes": [{"stream": 1, "index": 2, "value": 0}, {"stream": 9, "index": 0, "value": 4}],
	"faults": [{"kind": "drop", "client": 1, "step": {"client": 1, "call": "delete", "nth": 1, "when": "before"}},
		{"kind": "crash-server", "servers": ["2"], "at": 1000000000, "for": 2000000000}],
	"steps": [{"client": 1, "step": "fault", "fault": "drop"}]}`

// FuzzSavedFailure checks that a saved failure is refused by name, does not suit the check, or is played.
func FuzzSavedFailure(f *testing.F) {
	if _, err := decodeSaved("saved.json", []byte(savedOrphan)); err != nil {
		f.Fatal(err)
	}
	f.Add(savedOrphan, uint16(0), int64(1))
	f.Add(savedOrphan, uint16(6), int64(0))
	f.Fuzz(func(t *testing.T, text string, nth uint16, value int64) {
		saved, err := decodeSaved("saved.json", []byte(fuzztest.Edit(text, nth, value)))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "saved.json:") {
				t.Fatalf("%q does not name the file", err)
			}
			return
		}
		if s := &saved.Scenario; s.Clients*s.Threads*s.Rounds > 6 || 0 < s.Timing.Session && s.Timing.Session < time.Second {
			return // too slow to fuzz
		}
		check := &unmodified.Check{Scenario: scenario.Default("lock"), Recipe: recipes.Recipe{Name: "lock"}, Build: stockLock}
		_, err = unmodified.InProcess{Check: check, T: t}.Replay(t.Context(), saved)
		if _, unfit := errors.AsType[*field.Error](err); err != nil && !unfit {
			t.Fatal(err)
		}
	})
}

func stockLock(e unmodified.Endpoint) (unmodified.Built, error) {
	conn, _ := e.Connect()
	return unmodified.Built{Locker: zk.NewLock(conn, "/lock", zk.WorldACL(zk.PermAll)), Close: conn.Close}, nil
}
