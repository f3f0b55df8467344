package reports

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

// AddressesJSON is the object that says where an ensemble is being served.
func AddressesJSON(addresses []string) (string, error) {
	return prose.JSON(struct {
		Connect   string   `json:"connect"`
		Addresses []string `json:"addresses"`
	}{strings.Join(addresses, ","), addresses})
}

// Struck says in one line how often each fault that a scenario asks for struck while it was served.
func Struck(s *scenario.Scenario, struck map[faults.Kind]int64) string {
	var counts []string
	for _, kind := range faults.Kinds() {
		if slices.Contains(s.Faults.Kinds(), kind) || slices.ContainsFunc(s.Plan, func(f faults.Fault) bool { return f.Kind == kind }) {
			counts = append(counts, string(kind)+" "+prose.Number(struck[kind]))
		}
	}
	return "faults: " + cmp.Or(strings.Join(counts, ", "), "none")
}
