package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zksim/zksim/recipes/scenario"
)

func TestPeriods(t *testing.T) {
	for period, want := range map[scenario.Period]string{
		"90m": "1h30m0s", "1d12h": "36h0m0s", "1W2D3h4m": "219h4m0s", "1.5y": "13149h0m0s", ".5d": "12h0m0s", "2000MS": "2s",
		"6M": "write months in days", "1y6M": "write months in days", "6M2d": "write months in days", "6months": "write months in days",
		"4": "expected a number", "1d12": "expected a number", "d": "expected a number", "1d-1h": "expected a number", "NaNd": "expected a number",
		"0d": "must be from 1s", "199y2y": "must be from 1s", "1e999y": "must be from 1s",
	} {
		length, err := period.Parse()
		if got := fmt.Sprint(err); err == nil && length.String() != want || err != nil && !strings.Contains(got, want) {
			t.Errorf("%s gives %v and error %v, want %s", period, length, err, want)
		}
	}
}
