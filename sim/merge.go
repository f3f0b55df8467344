package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/search"
)

// Merge judges a search by the parts that its shards gave. An error says that they
// do not belong together. A failure is never hidden, so its result comes even with an error.
func Merge(parts []*scenario.Part, catalog []recipes.Recipe) (*scenario.Result, error) {
	if len(parts) == 0 {
		return nil, errors.New("there are no shards to merge")
	}
	// The lowest failure leads, and the others must match it.
	parts = slices.SortedStableFunc(slices.Values(parts), func(a, b *scenario.Part) int { return cmp.Compare(failedSeed(a), failedSeed(b)) })
	lead := parts[0]
	set, err := collect(parts)
	if failedSeed(lead) != noFailure {
		return set.failed(lead), err
	}
	if err != nil {
		return nil, err
	}
	if name := lead.Scenario.Recipes[0]; lead.GoLock != nil {
		catalog = append([]recipes.Recipe{runconfig.Promising(name, *lead.GoLock)}, catalog...)
	} else if lead.RealTime {
		catalog = []recipes.Recipe{runconfig.Promising(name, scenario.Promises{Timed: true})}
	}
	config, err := runconfig.New(lead.Scenario, catalog)
	if err != nil {
		return nil, lead.Locate(fmt.Errorf("%w; merge with the program that ran the shards", err))
	}
	total := search.NewTally(config)
	for _, part := range set.given() {
		total.AddPart(part)
	}
	result := total.Judge(config, set.failures(noFailure), set.gap(noFailure))
	if result.Spans = set.spans(); lead.RealTime {
		result.Digest = 0 // no run repeats exactly
	}
	return result, nil
}

// noFailure comes after every seed.
const noFailure = math.MaxInt64

// failedSeed is the lowest at which a shard met a failure that is not accepted.
func failedSeed(part *scenario.Part) int64 {
	lowest := int64(noFailure)
	for _, f := range part.Failures {
		if !part.Scenario.Accept.Cover(f.Run.ID) {
			lowest = min(lowest, f.Seed)
		}
	}
	return lowest
}

// shardSet has a place for each shard of a search, from 1/N to N/N.
type shardSet []*scenario.Part

// collect leaves out, with an error, each part that does not fit those before it.
func collect(parts []*scenario.Part) (set shardSet, err error) {
	count := parts[0].Shard.Count
	set = make(shardSet, count)
	for _, part := range parts {
		place := &set[(part.Shard.Index+count-1)%count]
		misfit := mismatch(part, parts[0])
		if misfit == nil && *place != nil {
			misfit = repeated(part, *place)
		}
		if misfit == nil {
			*place = part
		} else {
			err = errors.Join(err, part.Locate(misfit))
		}
	}
	return set, err
}

func repeated(part, earlier *scenario.Part) error {
	if part.Shard != earlier.Shard {
		return fmt.Errorf("shard %v is the same as %v, which is in %s", part.Shard, earlier.Shard, earlier.File)
	}
	return fmt.Errorf("shard %v is given twice; it is also in %s", part.Shard, earlier.File)
}

// mismatch says how two parts come from different searches, if they do.
func mismatch(part, lead *scenario.Part) error {
	if part.Shard.Count != lead.Shard.Count {
		return fmt.Errorf("shard %v is not of one set with %v, which is in %s", part.Shard, lead.Shard, lead.File)
	}
	these, err1 := settings(&part.Scenario)
	those, err2 := settings(&lead.Scenario)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(these)), slices.Sorted(maps.Keys(those))) {
		if !bytes.Equal(these[key], those[key]) {
			return fmt.Errorf("this is from another search than %s: they differ in %q", lead.File, key)
		}
	}
	switch {
	case part.Build != lead.Build:
		return fmt.Errorf("this is from version %s of the program, and %s from %s", part.Build, lead.File, lead.Build)
	case part.Version != lead.Version:
		return fmt.Errorf("this is a version %d result, and %s a version %d", part.Version, lead.File, lead.Version)
	case part.Fingerprint != lead.Fingerprint:
		return fmt.Errorf("this is from another simulator or lock than %s", lead.File)
	default:
		return nil
	}
}

func settings(s *scenario.Scenario) (byKey map[string]json.RawMessage, err error) {
	text, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(text, &byKey)
	}
	return byKey, err
}

func (set shardSet) given() []*scenario.Part {
	return slices.DeleteFunc(slices.Clone(set), func(part *scenario.Part) bool { return part == nil })
}

func (set shardSet) spans() []scenario.Span { return xslices.Map(set.given(), (*scenario.Part).Span) }

// failures lists those of all shards up to a seed, in the order of their seeds.
func (set shardSet) failures(lastSeed int64) (all []scenario.Finding) {
	for _, part := range set.given() {
		for i := range part.Failures {
			all = append(all, part.Failures[i].Unpack(&part.Scenario))
		}
	}
	slices.SortStableFunc(all, func(a, b scenario.Finding) int { return cmp.Compare(a.Seed, b.Seed) })
	return slices.DeleteFunc(all, func(f scenario.Finding) bool { return f.Seed > lastSeed })
}

// failed is the result of a search whose lowest failing seed is in lead.
func (set shardSet) failed(lead *scenario.Part) *scenario.Result {
	result := &scenario.Result{Scenario: lead.Scenario, Spans: set.spans()}
	for _, part := range set.given() {
		result.Add(&part.Coverage)
	}
	lastSeed := int64(noFailure)
	if lead.Scenario.First || lead.Version == 1 { // which had no other way to search
		result.Scenario.First, lastSeed = true, failedSeed(lead)
	}
	result.SetFailures(set.failures(lastSeed)...)
	result.Reason = search.MayHaveMissed(&result.Scenario, set.gap(lastSeed))
	return result
}

// gap names the shards that should have run a seed below limit and did not, or is empty.
func (set shardSet) gap(limit int64) string {
	whole := &set.given()[0].Scenario
	var gaps []string
	for i, part := range set {
		shard := scenario.Shard{Index: int64(i + 1), Count: int64(len(set))}
		switch {
		case part == nil && shard.Of(whole).First >= limit:
		case part == nil && shard.Index == shard.Count:
			gaps = append(gaps, fmt.Sprintf("shard %v (or 0/%d) is missing", shard, shard.Count))
		case part == nil:
			gaps = append(gaps, fmt.Sprintf("shard %v is missing", shard))
		default:
			ran := part.Span()
			if ran.Seed(ran.Runs) >= limit {
				continue
			}
			if short := search.Shortfall(whole, shard, ran.Runs, part.TimeUp); short != "" {
				gaps = append(gaps, fmt.Sprintf("shard %v %s", part.Shard, short))
			} else if part.TimeUp && limit != noFailure {
				gaps = append(gaps, fmt.Sprintf("shard %v ended at seed %d", part.Shard, part.Span().Last()))
			}
		}
	}
	const shown = 4
	if len(gaps) > shown {
		gaps = append(gaps[:shown-1], fmt.Sprintf("%d more shards fall short", len(gaps)-shown+1))
	}
	return names.JoinWithAnd(gaps)
}
