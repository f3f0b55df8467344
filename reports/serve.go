package reports

import (
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

// AddressesJSON is the object that says where an ensemble is being served. The address for commands may be empty.
func AddressesJSON(addresses []string, control string) (string, error) {
	return prose.JSON(struct {
		Connect   string   `json:"connect"`
		Addresses []string `json:"addresses"`
		Control   string   `json:"control,omitempty"`
	}{strings.Join(addresses, ","), addresses, control})
}

// Struck says in one line how often each fault that a scenario asks for struck while it was served.
func Struck(s *scenario.Scenario, struck map[faults.Kind]int64) string {
	return "faults: " + strings.Join(struckCounts(askedFor(s.Faults, s.Plan), struck), ", ")
}
