package unmodified

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/search"
)

// Repeat plays a saved failure again. Nothing can make unmodified clients follow
// the saved steps, so it gives them the saved choices and faults several times, and counts.
type Repeat struct {
	Saved *scenario.Counterexample
	Times int
	// Cluster, if set, takes the place of the simulated servers.
	Cluster engine.Cluster
	// Trace asks for every message, and Progress, if set, is told how many more repeats have ended.
	Trace    bool
	Progress func(repeats int64)
}

// sharingACluster is how many repeats use real servers at once, if they give those no faults.
const sharingACluster = 4

// Repeat plays in real time. It fails if the saved failure comes back or, failing that, another of its property. Of the
// check's own scenario it uses only Workers, Accept and Out. An error that has a field is the saved file's.
func (c *Check) Repeat(ctx context.Context, p Repeat) (*scenario.Result, error) {
	check, leftOut, err := p.checkOf(c)
	if err != nil {
		return nil, err
	}
	s := check.Scenario
	b := check.newLoopback()
	defer b.ports.close()
	all := &repeats{Repeat: &p}
	config, err := check.probe(ctx, b.play)
	if errors.Is(err, engine.ErrStopped) {
		return all.result(s, leftOut), nil
	} else if err != nil {
		return nil, err
	}

	workers := max(s.Workers, 1)
	if p.Cluster != nil {
		if workers = sharingACluster; slices.ContainsFunc(s.Plan, func(f faults.Fault) bool { return len(f.Servers) > 0 || f.Site != "" }) {
			workers = 1
		}
	}
	saved := engine.Case{Config: config, Seed: *p.Saved.Seed, Changes: p.Saved.Changes}
	worker := func(work func(*loopback) error) error { return work(b) }
	err = search.Each(ctx, worker, workers, int64(p.Times), func(ctx context.Context, b *loopback, _ int64) error {
		play := func(trial engine.Trial) error {
			_, report, err := b.playOn(ctx, trial, saved, engine.DetailFor(p.Trace))
			return all.add(&report, err)
		}
		if p.Cluster == nil {
			return play(nil)
		}
		return p.Cluster.Try(ctx, play)
	})
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	return all.result(config.Scenario, leftOut), nil
}

// repeatInBubbles is Repeat in virtual time. The check has been probed.
func (c *Check) repeatInBubbles(ctx context.Context, play player, p Repeat) (*scenario.Result, error) {
	check, _, err := p.checkOf(c)
	if err != nil {
		return nil, err
	}
	config, err := check.newConfig(check.Scenario)
	all, detail := &repeats{Repeat: &p}, engine.WithStory
	for i := 0; i < p.Times && err == nil; i++ {
		report, failed := play.report(ctx, engine.Case{Config: config, Seed: *p.Saved.Seed, Changes: p.Saved.Changes}, detail)
		if err = all.add(&report, failed); all.same.Run != nil {
			detail = engine.VerdictOnly
		}
	}
	if err != nil {
		return nil, err
	}
	return all.result(config.Scenario, nil), nil
}

// checkOf is a copy of a check, with the saved scenario.
func (p *Repeat) checkOf(c *Check) (_ *Check, leftOut []faults.Kind, err error) {
	if p.Saved.Property == "" || p.Saved.Seed == nil {
		return nil, nil, errors.New("only a failure that a search has saved can be played again")
	}
	check := *c
	check.Scenario, leftOut = p.scenario(c)
	_, err = check.newConfig(check.Scenario)
	return &check, leftOut, field.In("scenario", err)
}

// scenario is the saved one with its faults as a script, apart from those that the cluster cannot be given.
func (p *Repeat) scenario(c *Check) (s scenario.Scenario, leftOut []faults.Kind) {
	s = p.Saved.Scenario
	s.Seed, s.Seeds, s.Faults, s.Plan = *p.Saved.Seed, 1, faults.Set{faults.None}, slices.Clone(p.Saved.Faults)
	s.Property = "" // so that the result can name any other failure
	s.Workers, s.Accept, s.Out = c.Scenario.Workers, c.Scenario.Accept, c.Scenario.Out
	s.Recipes = append(scenario.Names{c.Recipe.Name}, s.Recipes[1:]...) // the code may have been renamed since
	if p.Cluster != nil {
		s.Servers, s.Observers, s.FirstSequence, s.FirstZxid = p.Cluster.Voters(), p.Cluster.Size()-p.Cluster.Voters(), 0, 0
		s.Plan = slices.DeleteFunc(s.Plan, func(f faults.Fault) bool {
			if !p.Cluster.CanInject(f.Kind) {
				leftOut = append(leftOut, f.Kind)
			}
			return slices.Contains(leftOut, f.Kind)
		})
	}
	return s, faults.Set(leftOut).Kinds()
}

// repeats is what has come of a Repeat so far.
type repeats struct {
	*Repeat
	mu sync.Mutex
	// The Coverage is that of the repeats that were judged. faithful counts those of them that had each kind of fault that the saved run had.
	scenario.Coverage
	faithful int
	// same has the saved failure, and alike any of its property.
	same, alike scenario.Finding
	// others are the failures of other properties.
	others scenario.FailureIDs
	// unjudged says why each repeat that could not be judged could not.
	unjudged []string
}

// add counts a repeat, and returns its error unless that only keeps it from being judged.
func (r *repeats) add(report *engine.Report, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Progress != nil {
		r.Progress(1)
	}
	if err == nil && report.Unreachable {
		err = engine.UnjudgedError{Why: errors.New(engine.CannotConnect)}
	}
	if _, unjudged := errors.AsType[engine.UnjudgedError](err); unjudged {
		r.unjudged = append(r.unjudged, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	engine.CountStruck(&report.Coverage, report.Faults)
	if r.Add(&report.Coverage); search.NeverStruck(r.savedKinds(), report.Coverage.Struck) == "" {
		r.faithful++
	}
	var same, alike scenario.FailureID
	for _, f := range report.Failures {
		switch saved := r.Saved.ID; {
		case f.ID.Covers(saved):
			same = cmp.Or(same, f.ID)
		case f.ID.Property() == r.Saved.Property:
			alike = cmp.Or(alike, f.ID)
		case !slices.Contains(r.others, f.ID):
			r.others = append(r.others, f.ID)
		}
	}
	countIn(&r.same, report, same)
	countIn(&r.alike, report, alike)
	return nil
}

// countIn adds a run to a finding if it has a failure with that ID. The first such run is the one to show.
func countIn(f *scenario.Finding, report *engine.Report, id scenario.FailureID) {
	if !report.Focus(id) {
		return
	}
	if f.Reproduced++; f.Run == nil {
		f.ID, f.Run = id, report.Record()
	}
}

// savedKinds are the kinds of fault that struck in the saved run. Its plan may have others, whose steps never came.
func (r *repeats) savedKinds() (kinds []faults.Kind) {
	for _, step := range r.Saved.Steps {
		if step.Fault != "" {
			kinds = append(kinds, step.Fault)
		}
	}
	return kinds
}

func (r *repeats) result(s scenario.Scenario, leftOut []faults.Kind) *scenario.Result {
	s.Property, r.Digest = r.Saved.Property, 0
	result := &scenario.Result{Scenario: s, Verdict: history.Pass, Replayed: scenario.FromFaults, Attempts: int(r.Runs), Coverage: r.Coverage}
	if r.Cluster != nil {
		result.Real = &scenario.Real{Local: true, LeftOut: leftOut}
	}
	f := r.same
	if f.Run == nil {
		if f = r.alike; f.Run != nil {
			result.Notes = append(result.Notes, fmt.Sprintf("the saved failure is %s, and did not come back with that cause", r.Saved.ID))
		}
	}
	if len(r.others) > 0 {
		slices.Sort(r.others)
		result.Notes = append(result.Notes, "the repeats also met "+names.JoinWithAnd(names.Strings(r.others))+", which a search would report")
	}
	if len(r.unjudged) > 0 && r.Runs > 0 {
		result.Notes = append(result.Notes, prose.Count(len(r.unjudged), "more repeat")+" could not be judged: "+r.unjudged[0])
	}
	if f.Reproduced == 1 && r.Runs > 1 && dependsOnSpeed(f.Run.Property) {
		result.Verdict, result.Reason = history.Inconclusive, f.Run.Summary+onlyOnce
	} else if f.Run != nil {
		f.Seed, f.Attempts, f.Accepted, result.Reproduced = s.Seed, result.Attempts, s.Accept.Cover(f.ID), f.Reproduced
		result.SetFailures(f)
	} else if result.Reason = r.doubt(leftOut); result.Reason != "" {
		result.Verdict = history.Inconclusive
	}
	return result
}

// doubt says why repeats with no failure are no pass, or is empty.
func (r *repeats) doubt(leftOut []faults.Kind) string {
	needed := slices.DeleteFunc(slices.Clone(leftOut), func(k faults.Kind) bool { return !slices.Contains(r.savedKinds(), k) })
	switch ended := int(r.Runs) + len(r.unjudged); {
	case ended < r.Times:
		return fmt.Sprintf("stopped after %d of %s", ended, prose.Count(r.Times, "repeat"))
	case r.Runs == 0:
		return "no repeat could be judged: " + r.unjudged[0]
	case len(needed) > 0:
		return "it did not come back without " + names.JoinWithAnd(names.Strings(needed)) + ", which only the simulator has"
	case r.faithful == 0:
		return cmp.Or(search.NeverStruck(r.savedKinds(), r.Struck), "no repeat had all the saved faults")
	default:
		return ""
	}
}
