package search

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// A fingerprint takes this many seeds, or as few as deliver this many messages.
const (
	fingerprintSeeds    = 64
	fingerprintMessages = 100_000
)

// part describes a shard that has ended. It is nil for one that was stopped, has no
// failure, and has runs too long to take a fingerprint of in a moment.
func (s *Search) part(ctx context.Context, total *Tally, result *scenario.Result, timeUp bool) (part *scenario.Part, err error) {
	part = total.Part()
	part.Version, part.Shard, part.TimeUp = scenario.PartVersion, s.Shard, timeUp
	// Shards may differ in what has no bearing on a run.
	part.Scenario = s.Config.Scenario
	part.Scenario.Workers, part.Scenario.Out = 0, ""
	if info, ok := debug.ReadBuildInfo(); ok {
		part.Build = info.Main.Version
	}
	for _, f := range result.Failures {
		saved, err := scenario.NewFailure(f)
		if err != nil {
			return nil, err
		}
		part.Failures = append(part.Failures, *saved)
	}
	if part.RealTime = s.RealTime; s.RealTime {
		return part, nil // no two runs are the same, so none can serve as a fingerprint
	}
	grace, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	if result.Verdict != history.Fail {
		defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, giveUp) })()
	}
	err = s.withAgent(func(agent Agent) (err error) {
		part.Fingerprint, err = agent.Fingerprint(grace)
		return err
	})
	if errors.Is(err, engine.ErrStopped) {
		return nil, nil
	}
	return part, err
}

func (a local) Fingerprint(ctx context.Context) (uint64, error) {
	s, play := a.search, a.play
	var sum scenario.Coverage
	for i := int64(0); i < min(fingerprintSeeds, s.Config.Seeds) && sum.Messages < fingerprintMessages; i++ {
		report, err := play(ctx, s.planner.Case(s.Config.Seed+i), engine.VerdictOnly)
		if err != nil {
			return 0, err
		}
		sum.Add(&report.Coverage)
	}
	return sum.Digest, nil
}

// Shortfall says why a shard, or a whole search, that ran so many seeds is not finished, or is empty.
func Shortfall(s *scenario.Scenario, shard scenario.Shard, runs int64, timeUp bool) string {
	wanted := shard.Of(s).Runs
	switch {
	case runs == wanted || timeUp && s.Endless():
		return ""
	case s.Endless():
		return fmt.Sprintf("stopped after %d runs, before its %v were up", runs, s.Duration)
	case timeUp:
		return fmt.Sprintf("ran out of its %v after %d of %d runs", s.Duration, runs, wanted)
	default:
		return fmt.Sprintf("stopped after %d of %d runs", runs, wanted)
	}
}
