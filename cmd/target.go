package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
)

const (
	aTarget    = "a recipe such as curator-mutex, or a scenario file"
	targetHelp = "TARGET is a recipe's name, several joined by commas, or a scenario file in YAML.\n"
)

// target is a command's TARGET with its flags applied.
type target struct {
	scenario.Scenario
	file   *scenariofile.File   // nil for recipe names
	zooCfg *scenariofile.ZooCfg // nil without --zoo-cfg
	flags  *pflag.FlagSet
}

// readTarget takes arg as recipe names, or else as a scenario file, and lets the flags override it.
func (a *app) readTarget(arg string, flags *pflag.FlagSet) (t *target, err error) {
	t = &target{Scenario: scenario.Default(names.Split[[]string](arg)...), flags: flags}
	if a.isFile(arg) {
		if ext := filepath.Ext(arg); ext == ".java" || ext == ".py" {
			return nil, fmt.Errorf("%s: source code is not a target; use `%s test`", arg, a.program)
		}
		if filepath.Ext(arg) == ".go" {
			return nil, fmt.Errorf("%s: Go source is not a target; test a lock with package simtest, or build its recipe in with cmd.Main", arg)
		}
		if t.file, err = a.readScenario(arg); err != nil {
			return nil, err
		}
		t.Scenario = t.file.Scenario
	}
	err = a.override(t)
	if !t.gives("clients") {
		t.Clients = runconfig.EnoughClients(&t.Scenario, a.catalog)
	}
	return t, err
}

// readScenario says what to do with a zoo.cfg that was given in a scenario file's place.
func (a *app) readScenario(name string) (*scenariofile.File, error) {
	file, err := readFile(a, name, scenariofile.Read)
	if err != nil {
		if _, ok := formatOf(name, zooCfgFormat); ok {
			return nil, fmt.Errorf("%s: this is a zoo.cfg, not a scenario; give it to --zoo-cfg, as in `%s sweep curator-mutex --zoo-cfg %s`", name, a.program, shellescape.Quote(name))
		}
	}
	return file, err
}

// readZooCfg reads the file that --zoo-cfg names, if any, once for all of a command's targets.
func (a *app) readZooCfg(flags *pflag.FlagSet) (_ *scenariofile.ZooCfg, err error) {
	if a.zooCfg != nil || !flags.Changed("zoo-cfg") {
		return a.zooCfg, nil
	}
	if a.zooCfg, err = readFile(a, flags.Lookup("zoo-cfg").Value.String(), scenariofile.ReadZooCfg); err != nil {
		return nil, err
	}
	for _, text := range a.zooCfg.Notes {
		note(text)
	}
	return a.zooCfg, nil
}

// override applies the zoo.cfg, and then the flags that were given. Each command has its own default seeds and rounds, which
// apply unless a file gives them.
func (a *app) override(t *target) (err error) {
	if t.zooCfg, err = a.readZooCfg(t.flags); err != nil {
		return err
	}
	if t.zooCfg != nil {
		t.zooCfg.Apply(&t.Scenario)
	}
	overrides := pflag.NewFlagSet("", pflag.ContinueOnError)
	bindScenario(overrides, &t.Scenario)
	bindSearch(overrides, &t.Scenario)
	bindFailures(overrides, &t.Scenario)
	bindBounds(overrides, &t.Scenario)
	bindFailureRates(overrides, &t.Scenario)
	t.flags.VisitAll(func(f *pflag.Flag) {
		ownDefault := (f.Name == "seeds" || f.Name == "rounds") && !t.gives(f.Name)
		if overrides.Lookup(f.Name) != nil && (f.Changed || ownDefault) {
			err = errors.Join(err, overrides.Set(f.Name, f.Value.String()))
		}
	})
	return err
}

// isFile reports whether arg names a file. A recipe wins over a file of the same name. A name that is neither counts as a file if it
// looks like a path, so that the error is about a missing file.
func (a *app) isFile(arg string) bool {
	first, _, _ := strings.Cut(arg, ",")
	if hasRecipe(a.catalog, first) {
		return false
	}
	_, err := os.Stat(arg)
	return err == nil || arg == "-" || strings.Contains(arg, ".") || filepath.IsAbs(arg)
}

// gives reports whether a flag or a file has set the setting called name.
func (t *target) gives(name string) bool {
	return t.flags.Changed(name) || t.file != nil && t.file.Has(name) || t.zooCfg != nil && t.zooCfg.Has(name)
}

// leaveOpen has a simulated search vary what no flag or file has set, unless the file says itself what to vary.
func (t *target) leaveOpen() {
	if !t.gives("vary") {
		t.LeaveOpen(t.gives)
	}
}

// noteSurplus tells of each list of sites that is cut short.
func (t *target) noteSurplus() {
	for _, surplus := range t.Surplus() {
		note(t.locate(surplus).Error())
	}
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

func hasRecipe(catalog []recipes.Recipe, name string) bool {
	return slices.ContainsFunc(catalog, func(r recipes.Recipe) bool { return strings.EqualFold(r.Name, name) })
}
