package reports

import (
	"maps"
	"slices"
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

// Struck says in one line how often each fault struck while a scenario was served: those that it asks for, and those given as commands.
func Struck(s *scenario.Scenario, struck map[faults.Kind]int64) string {
	kinds := askedFor(slices.AppendSeq(slices.Clone(s.Faults), maps.Keys(struck)), s.Plan)
	return "faults: " + strings.Join(struckCounts(kinds, struck), ", ")
}
