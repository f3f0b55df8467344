package cmd

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes/scenario"
)

// wholeFlag is a number in decimal. pflag's own would take a padded 010 for eight.
type wholeFlag[T int | int64] struct{ value *T }

func whole[T int | int64](value *T) pflag.Value { return wholeFlag[T]{value} }

func (f wholeFlag[T]) Type() string   { return "int" }
func (f wholeFlag[T]) String() string { return fmt.Sprint(*f.value) }

func (f wholeFlag[T]) Set(text string) error {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange) || int64(T(n)) != n:
		return fmt.Errorf("%s is far out of range", text)
	case err != nil:
		return fmt.Errorf("expected a whole number, and found %q", text)
	}
	*f.value = T(n)
	return nil
}

// mebibytesFlag is an amount of memory. As in Java's and Docker's options, a gigabyte is 1,024 MiB however it is spelt.
type mebibytesFlag struct{ value *int }

var memorySize = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?([mgt])(?:i?b?)$`)

func (f mebibytesFlag) Type() string   { return "size" }
func (f mebibytesFlag) String() string { return fmt.Sprint(*f.value) }

func (f mebibytesFlag) Set(text string) error {
	if parts := memorySize.FindStringSubmatch(text); parts != nil {
		n, _ := strconv.ParseFloat(parts[1], 64)
		unit := 1 << (10 * strings.Index("mgt", strings.ToLower(parts[2])))
		*f.value = int(min(math.Ceil(n*float64(unit)), math.MaxInt32))
	} else if whole(f.value).Set(text) != nil {
		return fmt.Errorf("expected a whole number of MiB, or a size such as 512MB or 2GB, and found %q", text)
	}
	return nil
}

// faultsFlag replaces the set when it is first given, and adds to it after that.
type faultsFlag struct {
	set   *faults.Set
	given bool
}

func (f *faultsFlag) Type() string { return "kinds" }

func (f *faultsFlag) String() string {
	if len(*f.set) == 0 {
		return string(faults.All)
	}
	return strings.Join(names.Strings(*f.set), ",")
}

func (f *faultsFlag) Set(text string) error {
	if !f.given {
		*f.set, f.given = nil, true
	}
	*f.set = append(*f.set, names.Split[faults.Set](text)...)
	return nil
}

// acceptFlag adds to the failures that a scenario accepts.
type acceptFlag struct{ ids *scenario.FailureIDs }

func (f acceptFlag) Type() string   { return "ids" }
func (f acceptFlag) String() string { return f.ids.String() }

func (f acceptFlag) Set(text string) error {
	if strings.TrimSpace(text) != "" { // a script's list of known failures may be empty
		*f.ids = append(*f.ids, names.Split[scenario.FailureIDs](text)...)
	}
	return nil
}

// bindFailures adds the flags that say what a search does about the failures that it finds.
func bindFailures(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(acceptFlag{&s.Accept}, "accept", "show the failures with these ids, and fail only on a new one")
	flags.BoolVar(&s.First, "first", s.First, "stop at the first failure that is not accepted")
}

// bindScenario defines the flags that set s. Each is named as its key is in a scenario file.
func bindScenario(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(whole(&s.Clients), "clients", "clients that compete for the lock")
	flags.Var(whole(&s.Threads), "threads", "threads that share each client's session")
	flags.Var(whole(&s.Rounds), "rounds", "how often each thread takes the lock while faults strike")
	flags.StringVar(&s.Workload, "workload", s.Workload, "what clients do with the lock; the recipes command lists them (default hold)")
	bindFaults(flags, s)
	flags.StringVar((*string)(&s.Property), "property", string(s.Property), "look only for a failure of this property: "+strings.Join(names.Strings(history.Properties()), ", "))
	flags.Var(whole(&s.Workers), "workers", "processors to use (default: all)")
	flags.StringVar(&s.Out, "out", s.Out, "the folder for counterexamples")
}

func bindFaults(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(&faultsFlag{set: &s.Faults}, "faults", faultsHelp(faults.Kinds()))
}

func faultsHelp(kinds []faults.Kind) string {
	return "all, none, or some of " + strings.Join(names.Strings(kinds), ",")
}

// bindSearch adds the flags of a seeded search.
func bindSearch(flags *pflag.FlagSet, s *scenario.Scenario) {
	bindEnsemble(flags, s)
	flags.StringVar((*string)(&s.Preset), "preset", string(s.Preset), "the network, disk and processor speeds of a deployment: "+strings.Join(names.Strings(scenario.Presets()), ", "))
	flags.Var(whole(&s.Seed), "seed", "the first seed")
	flags.Var(whole(&s.Seeds), "seeds", "how many seeds to run")
}

// bindEnsemble adds the flags that size the ensemble. [app.override] reads the file that the last one names.
func bindEnsemble(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(whole(&s.Servers), "servers", "voting servers in the ensemble")
	flags.Var(whole(&s.Observers), "observers", "further servers, which take clients and do not vote")
	flags.String("zoo-cfg", "", "take the servers and their timing from this zoo.cfg `file`")
}

// bindFailureRates adds the flags from which a sweep works out the downtime.
func bindFailureRates(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.StringVar((*string)(&s.MachineMTBF), "machine-mtbf", string(s.MachineMTBF), "find the downtime a year, if a server's machine works for this `time` between failures, such as 180d")
	flags.StringVar((*string)(&s.MachineMTTR), "machine-mttr", string(s.MachineMTTR), "the `time` that a machine's repair takes, such as 4h")
	flags.StringVar((*string)(&s.SiteMTBF), "site-mtbf", string(s.SiteMTBF), "the `time` between the failures of each whole site, such as 2y")
	flags.StringVar((*string)(&s.SiteMTTR), "site-mttr", string(s.SiteMTTR), "the `time` that a site's repair takes")
}

// bindBounds adds the flags of an exhaustive check.
func bindBounds(flags *pflag.FlagSet, s *scenario.Scenario) {
	flags.Var(whole(&s.MaxFaults), "max-faults", "the most faults in any one interleaving")
	flags.DurationVar(&s.Timeout, "timeout", s.Timeout, "give up after this long")
	flags.Var(mebibytesFlag{&s.MaxMemory}, "max-memory", "give up before using this many MiB, or a size such as 2GB")
}

func bindPageFolder(c *cobra.Command, out *string) {
	c.Flags().StringVar(out, "out", scenario.Default().Out, "the folder for a failure's page")
}
