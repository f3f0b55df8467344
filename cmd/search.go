package cmd

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// runOptions are the flags that run and test share, apart from those of the scenario.
type runOptions struct {
	history, junit  string
	trace, noShrink bool
	duration        time.Duration
	shard           string
}

// savesPass reports whether the user asked for one particular run, which is then saved even if it passes.
func (o *runOptions) savesPass(t *target) bool { return (t.Seeds == 1 || o.trace) && t.gives("out") }

func (o *runOptions) bind(flags *pflag.FlagSet, defaults *scenario.Scenario) {
	bindScenario(flags, defaults)
	bindSearch(flags, defaults)
	bindFailures(flags, defaults)
	flags.DurationVar(&o.duration, "duration", defaults.Duration, "start no run after this long, such as 10m; without --seeds, run as many as fit")
	flags.StringVar(&o.shard, "shard", "", "run only shard `I/N` of the seeds, numbered from 0 or from 1; merge takes its --json output")
	flags.StringVar(&o.history, "history", "", "save the history of the gravest failure, or of the first if none fails, to this `file`")
	bindJUnit(flags, &o.junit)
	flags.BoolVar(&o.trace, "trace", false, "print every message of each failing run, or of the first; with --out, save that run even if it passes")
	flags.BoolVar(&o.noShrink, "no-shrink", false, "report a failure as it was found, without looking for a smaller one")
}

// apply decides which of the target's seeds will run.
func (o *runOptions) apply(t *target) (shard scenario.Shard, err error) {
	t.leaveOpen()
	if t.flags.Changed("duration") {
		t.Duration = o.duration
	}
	if t.Duration > 0 && !t.gives("seeds") {
		t.Seeds = scenario.MaxSeed
	}
	if o.shard != "" {
		if err := shard.UnmarshalText([]byte(o.shard)); err != nil {
			return shard, fmt.Errorf("--shard: %w", err)
		}
	}
	return shard, cmp.Or(checkHistoryPath(o.history), checkJUnitPath(o.junit))
}

// follow has a search of so many runs show its progress, and print each failure as soon as it can.
func (a *app) follow(t *target, o runOptions, search *sim.Options, runs int64) *reporter {
	r := a.newReporter(t.Out, o.history)
	r.savePass, r.junitPath = o.savesPass(t), o.junit
	// Someone who traces one seed wants that very run.
	search.Record, search.Trace, search.KeepWhole = o.history != "" || r.savePass, o.trace, o.noShrink || o.trace && t.Seeds == 1
	search.Found = func(sofar *scenario.Result, f scenario.Finding) {
		r.bar.clear()
		r.tell(sofar, f)
	}

	if t.Endless() {
		runs = -1
	}
	r.bar = newProgress(runs, "runs")
	began, shown := time.Now(), time.Duration(-1)
	search.Progress = func(runs int64) {
		if spent := time.Since(began).Truncate(time.Second); t.Duration > 0 && spent != shown {
			shown = spent
			r.bar.Describe(fmt.Sprintf("%v of %v", spent, t.Duration))
		}
		r.bar.add(runs)
	}
	return r
}
