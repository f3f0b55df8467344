// Package cmd is the zksim command line. A program that passes its own recipes
// to [Main] gets every command for them.
package cmd

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/sim"
)

// The exit codes.
const (
	exitPass = iota
	exitFail
	exitUsage
	exitInconclusive
	exitInternal
)

// app is one invocation.
type app struct {
	// program is what to type to run this binary.
	program string
	catalog []recipes.Recipe
	json    bool
	code    int
	// failure is the headline of a failed verdict, for standard error if standard output cannot be written.
	failure string
	began   time.Time
	// zooCfg is the file of --zoo-cfg, once it has been read.
	zooCfg *scenariofile.ZooCfg
}

// internalError is a fault of zksim or its environment. Any other error is one of usage or input.
type internalError struct{ error }

// Main runs the command that os.Args names, with own beside the built-in recipes, and exits.
func Main(own ...recipes.Recipe) {
	a := &app{
		program: strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"),
		catalog: slices.Concat(own, locks.All(), zoo.All()), began: time.Now(),
	}
	os.Exit(a.execute(os.Args[1:]))
}

func (a *app) execute(args []string) int {
	root := &cobra.Command{
		Use:   a.program,
		Short: "Find bugs in ZooKeeper locks",
		Long: "Find bugs in ZooKeeper locks and elections, by running them against a simulated ensemble with faults.\n" +
			"The command test takes your own code, unmodified. Most others take a recipe, which is a lock\n" +
			"that is written against zksim's client. The command recipes lists them.\n\n" +
			"Exit codes: 0 pass, 1 a property failed, 2 bad usage or input, 3 inconclusive,\n" +
			"4 an error in zksim or its environment.",
		Example:       a.examples("test Contender.java --classpath 'lib/*'", "run tutorial", "replay zksim-out/tutorial-1.json"),
		Version:       version(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			return cmp.Or(runconfig.CheckNames(a.catalog), refuseEmpty(c.Flags()))
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.SetVersionTemplate("zksim {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(
		a.testCommand(), a.recipesCommand(), a.runCommand(), a.mergeCommand(), a.exploreCommand(), a.replayCommand(), a.liveCommand(),
		a.checkCommand(), a.sweepCommand(), a.matrixCommand(), a.serveCommand(),
	)
	root.SetHelpCommand(helpCommand())
	root.SetArgs(args)
	checkShells(root, args)

	err := root.Execute()
	if err == nil {
		return a.code
	}
	a.warn(cmp.Or(checkCommandName(root, args), err))
	if a.code == exitFail {
		return exitFail // trouble in saving a failure does not hide it
	}
	if internal, ok := errors.AsType[internalError](err); ok {
		// A recipe that uses its own goroutines or the real clock is bad input, whichever engine notices it.
		if _, escaped := errors.AsType[*sim.EscapeError](internal.error); !escaped {
			return exitInternal
		}
	}
	return exitUsage
}

// version is that of the zksim module, which is not the main one in a program with its own recipes.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if strings.HasPrefix(reflect.TypeFor[app]().PkgPath(), module.Path+"/") {
				return cmp.Or(module.Replace, module).Version + " " + info.GoVersion
			}
		}
	}
	return "(unknown)"
}

func (a *app) setExitCode(verdict history.Verdict) {
	if verdict == history.Fail {
		signal.Ignore(syscall.SIGPIPE) // a closed pipe must not replace the exit code of a failure
	}
	a.code = map[history.Verdict]int{
		history.Pass: exitPass, history.Fail: exitFail, history.Inconclusive: exitInconclusive,
	}[verdict]
}

// collectRarely makes garbage collection less frequent. Simulated runs have so small a live heap that the collector would run
// constantly, and check and explore keep so much alive that it would find little to free.
func collectRarely() { debug.SetGCPercent(400) }
