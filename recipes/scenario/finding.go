package scenario

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
)

// FailureID is a property and the cause of its failure, such as "orphan/create-reply-lost". It is the same from seed to seed.
type FailureID string

// Unclassified is the ID of a failure whose cause is not known, since it comes from a history or from an older file.
func Unclassified(property history.Property) FailureID { return FailureID(property + "/unclassified") }

// Property is the one that the failure breaks.
func (id FailureID) Property() history.Property {
	property, _, _ := strings.Cut(string(id), "/")
	return history.Property(property)
}

// Gravity is lower the graver the failure's property is.
func (id FailureID) Gravity() int { return slices.Index(history.Properties(), id.Property()) }

// Cause is the part after the property.
func (id FailureID) Cause() string {
	_, cause, _ := strings.Cut(string(id), "/")
	return cause
}

// Covers reports whether other is the same failure, or a lesser effect of the same cause, as the hang behind an orphan is.
func (id FailureID) Covers(other FailureID) bool {
	return id == other || id.Cause() == other.Cause() && id.Gravity() < other.Gravity()
}

var failureID = regexp.MustCompile(`^[a-z-]+/[a-z]+(-[a-z]+)*$`)

// FailureIDs is a list of them.
type FailureIDs []FailureID

// UnmarshalYAML accepts a list, or IDs joined by commas.
func (ids *FailureIDs) UnmarshalYAML(unmarshal func(any) error) error {
	return names.DecodeList(ids, unmarshal)
}

// Cover reports whether any of them covers a failure.
func (ids FailureIDs) Cover(id FailureID) bool {
	return slices.ContainsFunc(ids, func(own FailureID) bool { return own.Covers(id) })
}

func (ids FailureIDs) String() string { return strings.Join(names.Strings(ids), ",") }

// normalize refuses what cannot be the ID of any failure. It sorts the rest, so that shards agree however they were listed.
func (ids *FailureIDs) normalize() error {
	*ids = slices.Compact(slices.Sorted(slices.Values(*ids)))
	for _, id := range *ids {
		if !failureID.MatchString(string(id)) {
			return fmt.Errorf("%.80q is not the id of a failure; copy one from a report, such as orphan/create-reply-lost", id)
		}
		if property := id.Property(); id.Gravity() < 0 {
			return fmt.Errorf("%.80s: %w", id, property.UnmarshalText([]byte(property)))
		}
	}
	return nil
}

// Finding is one of the distinct failures of a result.
type Finding struct {
	ID FailureID
	// Seed is the lowest at which a search met it, and Runs is how many runs the search had made by then.
	Seed, Runs int64
	// Accepted is set if the scenario lets it through.
	Accepted bool
	// Run shows it.
	Run *Run
	// Attempts and Reproduced are as in a [Result].
	Attempts, Reproduced int
	// OnReal, if set, is what came of playing it again on real servers.
	OnReal *Result
}

// Distinct keeps the first finding with each ID, unless that of a graver finding covers it.
func Distinct(findings []Finding) (distinct []Finding) {
	for i, f := range findings {
		isRepeat := slices.ContainsFunc(findings[:i], func(earlier Finding) bool { return earlier.ID == f.ID })
		if !isRepeat && !slices.ContainsFunc(findings, func(other Finding) bool { return other.ID != f.ID && other.ID.Covers(f.ID) }) {
			distinct = append(distinct, f)
		}
	}
	return distinct
}

// SetFailures gives a result the [Distinct] failures. Unless they are all accepted, the result fails, and shows the gravest that is not.
func (r *Result) SetFailures(failures ...Finding) {
	r.Failures = Distinct(failures)
	slices.SortStableFunc(r.Failures, func(a, b Finding) int { return a.ID.Gravity() - b.ID.Gravity() })
	if i := slices.IndexFunc(r.Failures, func(f Finding) bool { return !f.Accepted }); i >= 0 {
		*r = *r.Showing(r.Failures[i])
		r.Verdict = history.Fail
	}
}

// Showing is a copy of the result whose Run is that of one failure.
func (r *Result) Showing(f Finding) *Result {
	shown := *r
	shown.Run, shown.FailedSeed = f.Run, f.Seed
	if r.Replayed != Live {
		shown.Attempts, shown.Reproduced = f.Attempts, f.Reproduced
	}
	return &shown
}

// NeverMet lists the failures that the scenario accepts, and that the result does not have.
func (r *Result) NeverMet() FailureIDs {
	return slices.DeleteFunc(slices.Clone(r.Scenario.Accept), func(id FailureID) bool {
		return slices.ContainsFunc(r.Failures, func(f Finding) bool { return f.ID.Covers(id) || id.Covers(f.ID) })
	})
}
