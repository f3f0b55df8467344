package scenario

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/field"
)

// Year is the average one.
const Year = 8766 * time.Hour

// longestPeriod fits in a time.Duration.
const longestPeriod = 200 * Year

// Period is a duration as the user wrote it, which may also be in days, weeks or years: 90m, 180d, 1.5y.
type Period string

var longUnits = map[string]time.Duration{"d": 24 * time.Hour, "w": 7 * 24 * time.Hour, "y": Year}

// Parse gives its length.
func (p Period) Parse() (time.Duration, error) {
	text := strings.ToLower(string(p))
	length, err := time.ParseDuration(text)
	for suffix, unit := range longUnits {
		if digits, found := strings.CutSuffix(text, suffix); found {
			var count float64
			count, err = strconv.ParseFloat(digits, 64)
			length = time.Duration(min(count*float64(unit), float64(longestPeriod+Year)))
		}
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("expected a number and its unit, such as 30m, 4h, 180d or 2y, and found %.40q", p)
	case length < time.Second || length > longestPeriod:
		return 0, fmt.Errorf("must be from 1s to 200y, not %.40s", p)
	default:
		return length, nil
	}
}

// Reliability is how long one machine or site works between failures, and how long its repair takes, on average.
// The zero value never fails.
type Reliability struct{ Works, Repair time.Duration }

// Down is the share of the time for which it is out.
func (r Reliability) Down() float64 {
	if r.Works == 0 {
		return 0
	}
	return r.Repair.Hours() / (r.Works.Hours() + r.Repair.Hours())
}

// FailuresAYear is for a year in which it works.
func (r Reliability) FailuresAYear() float64 {
	if r.Works == 0 {
		return 0
	}
	return Year.Hours() / r.Works.Hours()
}

// Reliabilities are those of each server's machine, and of each site. An error names the key that is wrong.
func (s *Scenario) Reliabilities() (machine, site Reliability, err error) {
	machine, machineErr := reliabilityOf("machine", s.MachineMTBF, s.MachineMTTR)
	site, siteErr := reliabilityOf("site", s.SiteMTBF, s.SiteMTTR)
	return machine, site, cmp.Or(machineErr, siteErr)
}

func reliabilityOf(part string, between, toRepair Period) (Reliability, error) {
	mtbf, mttr := part+"-mtbf", part+"-mttr"
	works, worksErr := between.Parse()
	repair, repairErr := toRepair.Parse()
	switch {
	case between == "" && toRepair == "":
		return Reliability{}, nil
	case toRepair == "":
		return Reliability{}, field.Errorf(mtbf, "needs %s too, the time that a repair takes", mttr)
	case between == "":
		return Reliability{}, field.Errorf(mttr, "needs %s too, the time between failures", mtbf)
	case worksErr != nil || repairErr != nil:
		return Reliability{}, cmp.Or(field.In(mtbf, worksErr), field.In(mttr, repairErr))
	case works < time.Hour:
		return Reliability{}, field.Errorf(mtbf, "must be at least 1h, not %s; for faults that come so often, use --faults and --fault-rate", between)
	case repair > works:
		return Reliability{}, field.Errorf(mttr, "%s is longer than the %s between failures; are the two swapped?", toRepair, between)
	default:
		return Reliability{works, repair}, nil
	}
}

func (s *Scenario) checkReliabilities() error {
	if !s.HasFailureRates() {
		return nil
	}
	_, _, err := s.Reliabilities()
	return err
}

// HasFailureRates reports whether the scenario says how often machines or sites fail.
func (s *Scenario) HasFailureRates() bool {
	return cmp.Or(s.MachineMTBF, s.MachineMTTR, s.SiteMTBF, s.SiteMTTR) != ""
}
