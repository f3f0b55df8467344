package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/sim/foreign"
)

// repeatFlags are those with which test plays a failure again.
type repeatFlags struct {
	foreign.Repeats
	file string
}

func (f *repeatFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "replay", "", "in place of a search, play the failure in this `file` again, and fail if it comes back")
	flags.Var(whole(&f.Local), "local", "try each failure, or that of --replay, on this many real servers on loopback")
	flags.Var(whole(&f.Times), "repeats", fmt.Sprintf("how often to play a failure again; %d by default, or %d with --local", foreign.DefaultRepeats, foreign.DefaultRealRepeats))
}

// replayFlags are the flags that go with --replay.
var replayFlags = []string{"replay", "local", "repeats", "classpath", "python", "workers", "accept", "out", "history", "junit", "trace", "json"}

// readReplay checks the flags, and returns the failure that --replay names, or nil.
func (a *app) readReplay(f *repeatFlags, flags *pflag.FlagSet) (saved *scenario.Counterexample, err error) {
	flags.Visit(func(given *pflag.Flag) {
		switch {
		case given.Name == "local":
			err = cmp.Or(err, field.Within("--local", f.Local, 1, scenario.MaxServers))
		case given.Name == "repeats" && !flags.Changed("replay") && !flags.Changed("local"):
			err = cmp.Or(err, errors.New("--repeats: is for --replay or --local"))
		case given.Name == "repeats":
			err = cmp.Or(err, field.Within("--repeats", f.Times, 1, 1_000_000))
		case flags.Changed("replay") && !slices.Contains(replayFlags, given.Name):
			err = cmp.Or(err, fmt.Errorf("--%s: does not apply to --replay, which plays the run that was saved", given.Name))
		}
	})
	if err != nil || !flags.Changed("replay") {
		return nil, err
	}
	switch saved, err = readFile(a, f.file, scenariofile.ReadCounterexample); {
	case err != nil:
		return nil, err
	case saved.GoTest != "":
		return nil, fmt.Errorf("%s is a run of the Go test %s, which plays it again by itself", f.file, saved.GoTest)
	case !saved.RealTime:
		return nil, fmt.Errorf("%s is a run of a recipe; use %s replay", f.file, a.program)
	case saved.Property == "" || saved.Seed == nil:
		return nil, fmt.Errorf("%s has no failure that could come back", f.file)
	default:
		return saved, nil
	}
}

// repeatSaved plays a saved failure in place of a search.
func (r *reporter) repeatSaved(ctx context.Context, test *foreign.Test, t *target, saved *scenario.Counterexample, how foreign.Repeats) (*scenario.Result, error) {
	r.bar = newProgress(int64(how.Count()), "repeats")
	test.Progress = r.bar.add
	result, err := test.Repeat(ctx, t.Scenario, saved, how)
	if _, ofSetting := errors.AsType[*field.Error](err); ofSetting {
		err = savedRunError{saved.Locate(err)}
	}
	return result, err
}

// savedRunError says that a saved run does not suit the code, or the servers.
type savedRunError struct{ error }

// confirm tries a search's failures on real servers, if that has been asked for.
func (r *reporter) confirm(ctx context.Context, test *foreign.Test, result *scenario.Result, how foreign.Repeats) error {
	if how.Local == 0 || result.Verdict != history.Fail || ctx.Err() != nil {
		return nil
	}
	r.bar.clear()
	r.bar = newProgress(-1, "repeats on real servers")
	test.Progress = r.bar.add
	if err := test.Confirm(ctx, result, how); err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot try the failures on real servers: %w", err)
	}
	return nil
}
