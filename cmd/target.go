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
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

const aTarget = "a recipe or a scenario file"

// bindScenario defines the flags that set s. Each is named as its key is in a scenario file.
func bindScenario(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.IntVar(&s.Servers, "servers", s.Servers, "servers in the ensemble")
	flags.IntVar(&s.Clients, "clients", s.Clients, "clients that compete for the lock")
	flags.IntVar(&s.Threads, "threads", s.Threads, "threads that share each client's session")
	flags.IntVar(&s.Rounds, "rounds", s.Rounds, "times that each thread takes the lock while faults strike")
	flags.StringVar(&s.Workload, "workload", s.Workload, "what clients do with the lock")
	flags.Var(faultsFlag{&s.Faults}, "faults", "all, none, or some of "+strings.Join(names.Strings(faults.Kinds()), ","))
	flags.StringVar((*string)(&s.Property), "property", string(s.Property), "look only for a failure of this property")
	flags.Int64Var(&s.Seed, "seed", s.Seed, "the first seed")
	flags.Int64Var(&s.Seeds, "seeds", s.Seeds, "how many seeds to run")
	flags.IntVar(&s.Workers, "workers", s.Workers, "seeds to run at once (default: one for each processor)")
	flags.StringVar(&s.Out, "out", s.Out, "the folder for counterexamples")
}

type faultsFlag struct{ set *faults.Set }

func (f faultsFlag) Type() string { return "kinds" }

func (f faultsFlag) String() string {
	if len(*f.set) == 0 {
		return string(faults.All)
	}
	return strings.Join(names.Strings(*f.set), ",")
}

func (f faultsFlag) Set(text string) error {
	*f.set = names.Split[faults.Set](text)
	return nil
}

// target is a command's TARGET with its flags applied.
type target struct {
	scenario.Scenario
	file  *scenario.File // nil for recipe names
	flags *pflag.FlagSet
}

// readTarget takes arg as recipe names, or else as a scenario file, and lets the flags override it.
func (a *app) readTarget(arg string, flags *pflag.FlagSet) (t *target, err error) {
	t = &target{Scenario: scenario.Default(names.Split[[]string](arg)...), flags: flags}
	t.Clients = max(t.Clients, len(t.Recipes))
	if a.isFile(arg) {
		if t.file, err = readFile(arg, scenario.Read); err != nil {
			return nil, err
		}
		t.Scenario = t.file.Scenario
	}
	overrides := pflag.NewFlagSet("", pflag.ContinueOnError)
	bindScenario(overrides, &t.Scenario)
	flags.Visit(func(given *pflag.Flag) {
		if overrides.Lookup(given.Name) != nil {
			err = errors.Join(err, overrides.Set(given.Name, given.Value.String()))
		}
	})
	return t, err
}

func (a *app) isFile(arg string) bool {
	if slices.ContainsFunc(a.catalog, func(r recipes.Recipe) bool { return strings.EqualFold(r.Name, arg) }) {
		return false
	}
	_, err := os.Stat(arg)
	extension := strings.ToLower(filepath.Ext(arg))
	return err == nil || arg == "-" || extension == ".yaml" || extension == ".yml"
}

// locate blames a bad setting on the flag or the line that gave it.
func (t *target) locate(err error) error {
	setting, ok := errors.AsType[*field.Error](err)
	switch {
	case ok && t.flags.Changed(setting.Path):
		return fmt.Errorf("--%w", err)
	case t.file != nil:
		return t.file.Locate(err)
	case ok && setting.Path == "recipe":
		return setting.Err
	default:
		return err
	}
}
