package search_test

import (
	"context"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/search"
)

// searchThrough searches for go-zookeeper's double hold, and plays each run through wrap.
func searchThrough(t *testing.T, wrap func(engine.Play) engine.Play) *search.Search {
	s := scenario.Default("go-zookeeper")
	s.Property, s.First = history.Exclusion, true
	config, err := runconfig.New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	return &search.Search{Config: config, Workers: 2, Blind: true, Repeatable: true, Repeats: 1, Worker: func(work func(engine.Play) error) error {
		r := &engine.Run{}
		defer r.Harness.Close()
		return work(wrap(r.Simulate))
	}}
}

func plainly(play engine.Play) engine.Play { return play }

// One worker is in a run that would never end when the other finds a failure, and the search is then stopped.
func TestAFailureBeyondAGapIsKeptAndSurvivesAMerge(t *testing.T) {
	whole, err := searchThrough(t, plainly).Run(t.Context())
	if err != nil || whole.Verdict != history.Fail || whole.Runs < 3 {
		t.Fatalf("got %+v, %v", whole, err)
	}
	for _, endless := range []int64{whole.Scenario.Seed, whole.FailedSeed - 1} { // the widest gap, and the narrowest
		ctx, stop := context.WithCancel(t.Context())
		s := searchThrough(t, func(play engine.Play) engine.Play {
			return func(runCtx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
				if c.Seed == endless && ctx.Err() == nil {
					<-ctx.Done()
					return engine.Report{}, engine.ErrStopped
				}
				report, err := play(runCtx, c, detail)
				if report.Violation != nil {
					stop()
				}
				return report, err
			}
		})
		s.Shard, s.ShrinkBudget = scenario.Shard{Index: 1, Count: 1}, 1000
		result, err := s.Run(ctx)
		if stop(); err != nil {
			t.Fatal(err)
		}
		output, _ := reports.JSON(result, "", "")
		parts, err := scenariofile.ReadParts("output", strings.NewReader(output))
		if err != nil {
			t.Fatal(err)
		}
		merged, err := sim.Merge(parts, locks.All())
		if err != nil || merged.Verdict != history.Fail || merged.FailedSeed != whole.FailedSeed || !strings.Contains(merged.Reason, "a lower seed may fail") {
			t.Errorf("with seed %d endless: %s at seed %d (%s), %v", endless, merged.Verdict, merged.FailedSeed, merged.Reason, err)
		}
	}
}

func TestAFailureThatNeverComesBackStillStands(t *testing.T) {
	s := searchThrough(t, func(play engine.Play) engine.Play {
		return func(ctx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
			report, err := play(ctx, c, detail)
			if detail != engine.VerdictOnly {
				report.Violation, report.Failures = nil, nil
			}
			return report, err
		}
	})
	s.Repeats, s.ShrinkBudget = 5, 1000
	result, err := s.Run(t.Context())
	if err != nil || result.Verdict != history.Fail || result.Run.Property != history.Exclusion || result.Attempts != 5 || result.Reproduced != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestARunThatMayNotRepeatKeepsItsStory(t *testing.T) {
	played := map[int64]bool{}
	s := searchThrough(t, func(play engine.Play) engine.Play {
		return func(ctx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
			report, err := play(ctx, c, detail)
			if played[c.Seed] {
				report.Violation, report.Failures = nil, nil
			}
			played[c.Seed] = true
			return report, err
		}
	})
	s.Workers, s.Repeatable, s.ShrinkBudget = 1, false, 100
	result, err := s.Run(t.Context())
	if err != nil || result.Reproduced != 0 || !strings.Contains(reports.Text(result, ""), "holds the lock") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAFailureIsToldBeforeTheSearchEnds(t *testing.T) {
	s := searchThrough(t, plainly)
	s.Config.First, s.Config.Seeds = false, scenario.MaxSeed
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var told scenario.Finding
	s.Found = func(f scenario.Finding) { told = f; stop() }
	result, err := s.Run(ctx)
	if err != nil || len(told.Run.Steps) == 0 || result.Run.ID != told.ID || !strings.Contains(result.Reason, "there may be other failures") {
		t.Errorf("told %+v, and got %+v, %v", told, result, err)
	}
}
