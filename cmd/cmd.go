// Package cmd is the zksim command line. A program that passes its own recipes
// to [Main] gets every command for them.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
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
}

// internalError is a fault of zksim or its environment. Any other error is one of usage or input.
type internalError struct{ error }

// Main runs the command that os.Args names, with own beside the built-in recipes, and exits.
func Main(own ...recipes.Recipe) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	a := &app{program: strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), catalog: slices.Concat(own, locks.All())}
	os.Exit(a.execute(ctx, os.Args[1:]))
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:   a.program,
		Short: "Simulate ZooKeeper, and check lock recipes against it",
		Long: "Simulate ZooKeeper, and check lock recipes against it.\n\n" +
			"Exit codes: 0 pass, 1 a property failed, 2 bad usage or input, 3 inconclusive,\n" +
			"4 a fault of zksim or its environment.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.checkCatalog() },
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(a.recipesCommand(), a.runCommand(), a.replayCommand(), a.checkCommand())
	root.SetArgs(args)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return a.code
	}
	a.warn(err)
	if a.code == exitFail {
		return exitFail // trouble in saving a failure does not hide it
	}
	if _, internal := errors.AsType[internalError](err); internal {
		return exitInternal
	}
	return exitUsage
}

func (a *app) checkCatalog() error {
	for i, recipe := range a.catalog {
		if slices.ContainsFunc(a.catalog[:i], func(r recipes.Recipe) bool { return strings.EqualFold(r.Name, recipe.Name) }) {
			return fmt.Errorf("two recipes are called %q; give yours another name", recipe.Name)
		}
	}
	return nil
}

func (a *app) warn(err error) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", a.program, strings.Join(strings.Fields(err.Error()), " "))
}

func suggestFlag(c *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var known []string
		c.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		if nearest, ok := names.Nearest(unknown.GetSpecifiedName(), known); ok {
			return fmt.Errorf("%w; did you mean --%s?", err, nearest)
		}
	}
	return err
}

// oneArgument is cobra.ExactArgs(1), with a message that says what is wanted.
func oneArgument(what string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s, and was given %d", c.Name(), what, len(args))
		}
		return nil
	}
}

// print writes the text or, under --json, the object.
func (a *app) print(text func() string, object func() (string, error)) (err error) {
	var output string
	if a.json {
		output, err = object()
	} else {
		output = text()
	}
	if err == nil {
		_, err = io.WriteString(os.Stdout, output)
	}
	if err != nil {
		return internalError{err}
	}
	return nil
}

func (a *app) conclude(verdict history.Verdict) {
	a.code = map[history.Verdict]int{
		history.Pass: exitPass, history.Fail: exitFail, history.Inconclusive: exitInconclusive,
	}[verdict]
}

// readFile parses the file called name, which is standard input if that is "-".
func readFile[T any](name string, parse func(name string, r io.Reader) (T, error)) (parsed T, err error) {
	if name == "-" {
		return parse("standard input", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return parsed, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return parse(name, file)
}
