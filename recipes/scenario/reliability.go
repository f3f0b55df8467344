package scenario

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/field"
)

// Year is the average one.
const Year = 8766 * time.Hour

// longestPeriod fits in a time.Duration.
const longestPeriod = 200 * Year

// Period is a duration as the user wrote it, which may also be in days, weeks or years: 90m, 1d12h, 1.5y.
type Period string

var longUnits = map[string]time.Duration{"d": 24 * time.Hour, "w": 7 * 24 * time.Hour, "y": Year}

var (
	longPart = regexp.MustCompile(`^(\d*\.?\d+(?:e\d+)?)([dwy])`)
	months   = regexp.MustCompile(`\d(M\b|M\d|(?i:mo))`)
)

// Parse gives its length.
func (p Period) Parse() (time.Duration, error) {
	if months.MatchString(string(p)) {
		return 0, fmt.Errorf("%.40q: there is no unit for months; write months in days, as in 180d, and minutes with a small m", p)
	}
	var length float64 // which cannot overflow
	rest := strings.ToLower(string(p))
	for part := longPart.FindStringSubmatch(rest); part != nil; part = longPart.FindStringSubmatch(rest) {
		count, _ := strconv.ParseFloat(part[1], 64) // at worst it is infinite
		length, rest = length+count*float64(longUnits[part[2]]), rest[len(part[0]):]
	}
	short, err := time.ParseDuration(cmp.Or(rest, "0"))
	switch length += float64(short); {
	case err != nil || short < 0:
		return 0, fmt.Errorf("expected a number and its unit, such as 30m, 4h, 1d12h or 2y, and found %.40q", p)
	case length < float64(time.Second) || length > float64(longestPeriod):
		return 0, fmt.Errorf("must be from 1s to 200y, not %.40s", p)
	default:
		return time.Duration(length), nil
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
