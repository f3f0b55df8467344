package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

const aTarget = "a recipe or a scenario file"

// bindScenario defines the flags that set s. Each is named as its key is in a scenario file.
func bindScenario(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(whole(&s.Clients), "clients", "clients that compete for the lock")
	flags.Var(whole(&s.Threads), "threads", "threads that share each client's session")
	flags.Var(whole(&s.Rounds), "rounds", "times that each thread takes the lock while faults strike")
	flags.StringVar(&s.Workload, "workload", s.Workload, "what clients do with the lock; the recipes command lists them (default hold)")
	bindFaults(flags, s)
	flags.StringVar((*string)(&s.Property), "property", string(s.Property), "look only for a failure of this property")
	flags.Var(whole(&s.Workers), "workers", "processors to use (default: all)")
	flags.StringVar(&s.Out, "out", s.Out, "the folder for counterexamples")
}

func bindFaults(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(&faultsFlag{set: &s.Faults}, "faults", "all, none, or some of "+strings.Join(names.Strings(faults.Kinds()), ","))
}

// bindSearch adds the flags of a seeded search.
func bindSearch(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(whole(&s.Servers), "servers", "servers in the ensemble")
	bindZooCfg(flags)
	flags.StringVar((*string)(&s.Preset), "preset", string(s.Preset), "the costs of a deployment: "+strings.Join(names.Strings(scenario.Presets()), ", "))
	flags.Var(whole(&s.Seed), "seed", "the first seed")
	flags.Var(whole(&s.Seeds), "seeds", "how many seeds to run")
}

// bindZooCfg defines the flag that [app.override] reads.
func bindZooCfg(flags *pflag.FlagSet) {
	flags.String("zoo-cfg", "", "take the servers and their timing from this zoo.cfg `file`")
}

// bindBounds adds the flags of an exhaustive check.
func bindBounds(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(whole(&s.MaxFaults), "max-faults", "the most faults in any one behaviour")
	flags.DurationVar(&s.Timeout, "timeout", s.Timeout, "give up after this long")
	flags.Var(whole(&s.MaxMemory), "max-memory", "give up before using this many MiB")
}

// target is a command's TARGET with its flags applied.
type target struct {
	scenario.Scenario
	file   *scenario.File   // nil for recipe names
	zooCfg *scenario.ZooCfg // nil without --zoo-cfg
	flags  *pflag.FlagSet
}

// readTarget takes arg as recipe names, or else as a scenario file, and lets the flags override it.
func (a *app) readTarget(arg string, flags *pflag.FlagSet) (t *target, err error) {
	t = &target{Scenario: scenario.Default(names.Split[[]string](arg)...), flags: flags}
	if a.isFile(arg) {
		if t.file, err = readFile(a, arg, scenario.Read); err != nil {
			return nil, err
		}
		t.Scenario = t.file.Scenario
	}
	return t, a.override(t)
}

// readZooCfg reads the file that --zoo-cfg names, if any, once for all of a command's targets.
func (a *app) readZooCfg(flags *pflag.FlagSet) (_ *scenario.ZooCfg, err error) {
	if a.zooCfg != nil || !flags.Changed("zoo-cfg") {
		return a.zooCfg, nil
	}
	name := flags.Lookup("zoo-cfg").Value.String()
	if name == "" {
		return nil, errors.New("--zoo-cfg: is empty")
	}
	if a.zooCfg, err = readFile(a, name, scenario.ReadZooCfg); err != nil {
		return nil, err
	}
	for _, note := range a.zooCfg.Notes {
		fmt.Fprintln(os.Stderr, "note:", prose.Printable(note))
	}
	return a.zooCfg, nil
}

// override applies the zoo.cfg, and then the flags that were given.
func (a *app) override(t *target) (err error) {
	if t.zooCfg, err = a.readZooCfg(t.flags); err != nil {
		return err
	} else if t.zooCfg != nil {
		t.zooCfg.Apply(&t.Scenario)
	}
	overrides := pflag.NewFlagSet("", pflag.ContinueOnError)
	bindScenario(overrides, &t.Scenario)
	bindSearch(overrides, &t.Scenario)
	bindBounds(overrides, &t.Scenario)
	t.flags.Visit(func(given *pflag.Flag) {
		if overrides.Lookup(given.Name) != nil {
			err = errors.Join(err, overrides.Set(given.Name, given.Value.String()))
		}
	})
	return err
}

// isFile prefers a recipe to a file of the same name. What is neither counts as
// a file if it looks like one, so that the message is about the right thing.
func (a *app) isFile(arg string) bool {
	first, _, _ := strings.Cut(arg, ",")
	if slices.ContainsFunc(a.catalog, func(r recipes.Recipe) bool { return strings.EqualFold(r.Name, first) }) {
		return false
	}
	_, err := os.Stat(arg)
	return err == nil || arg == "-" || strings.Contains(arg, ".") || filepath.IsAbs(arg)
}

// gives reports whether a flag or a file has set the setting called name.
func (t *target) gives(name string) bool {
	return t.flags.Changed(name) || t.file != nil && t.file.Has(name) || t.zooCfg != nil && t.zooCfg.Has(name)
}

// locate blames a bad setting on the flag or the line that gave it.
func (t *target) locate(err error) error {
	setting, ok := errors.AsType[*field.Error](err)
	switch {
	case ok && t.flags.Changed(setting.Path):
		return fmt.Errorf("--%w", err)
	case ok && t.zooCfg != nil && t.zooCfg.Has(setting.Path):
		return t.zooCfg.Locate(err)
	case t.file != nil:
		return t.file.Locate(err)
	case ok && setting.Path == "recipe":
		return setting.Err
	default:
		return err
	}
}
