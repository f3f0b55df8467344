package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/foreign"
)

type testOptions struct {
	runOptions
	code   foreign.Code
	repeat repeatFlags
}

func (a *app) testCommand() *cobra.Command {
	var options testOptions
	c := &cobra.Command{
		Use:   "test FILE | -- COMMAND...",
		Short: "Run a lock or an election in Java, Python or any language under faults",
		Long: "Run a lock or an election in Java, Python or any language under faults, and report each distinct failure.\n\n" +
			"FILE is Java source with a public class, or Python with a class Contender. One object is one client.\n" +
			"It is made with the servers' addresses, the session timeout (Java: int milliseconds; Python: seconds) and a name.\n" +
			"A lock has lock(), unlock() and close(), and may have held(), token() and tryLock(millis) or try_lock(seconds).\n" +
			"An election has start(), isLeader() or is_leader(), and close().\n" +
			"A COMMAND speaks the line protocol of docs/protocol.md.",
		Example: a.examples("test Contender.java --classpath 'lib/*'", "test contender.py", "test -- node contender.js",
			"test contender.py --replay zksim-out/contender-7.json --local 3"),
		RunE: func(c *cobra.Command, args []string) error { return a.test(c, args, options) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.code.ClassPath, "classpath", os.Getenv("CLASSPATH"), "the jars and folders that a Java file needs")
	flags.StringVar(&options.code.Python, "python", "python3", "the interpreter of a Python file")
	options.repeat.bind(flags)
	defaults := foreign.Default(foreign.Code{File: "-"})
	options.bind(flags, &defaults)
	flags.Lookup("threads").Hidden = true // each object is a client with one thread
	flags.Lookup("workers").Usage = "the most runs to have under way at once"
	flags.Lookup("seeds").Usage, flags.Lookup("seeds").DefValue = "how many seeds to run, in place of --duration", "0"
	return c
}

func (a *app) test(c *cobra.Command, args []string, options testOptions) error {
	switch dash := c.ArgsLenAtDash(); {
	case dash == 0 && len(args) > 0:
		options.code.Command = args
	case dash < 0 && len(args) == 1:
		options.code.File = args[0]
	default:
		return errors.New("test needs one Java or Python file, or else -- and a command")
	}
	for flag, extension := range map[string]string{"classpath": ".java", "python": ".py"} {
		if c.Flags().Changed(flag) && !strings.EqualFold(filepath.Ext(options.code.File), extension) {
			return fmt.Errorf("--%s: is only for a %s file", flag, extension)
		}
	}
	saved, err := a.readReplay(&options.repeat, c.Flags())
	if err != nil {
		return err
	}
	t := &target{Scenario: foreign.Default(options.code), flags: c.Flags()}
	if err := a.override(t); err != nil {
		return err
	}
	if t.zooCfg != nil && !t.gives("timing.max-session") { // sessions are as short as its tick allows
		shortest, _ := znode.SessionLimits(t.Timing.Tick, t.Timing.MinSession, 0)
		t.Timing.MaxSession = max(t.Timing.MaxSession, shortest)
	}
	t.Timing.Session = t.Timing.Granted(t.Timing.Session)
	if t.gives("seeds") {
		t.Duration = 0
	}
	shard, err := options.apply(t)
	if err == nil {
		err = t.locate(t.Normalize())
	}
	if err != nil {
		return err
	}

	ctx := interruptible(c)
	test, err := foreign.Start(ctx, options.code)
	if err != nil {
		return a.explainTestError(ctx, t, err)
	}
	test.Shard = shard
	reporter := a.follow(t, options.runOptions, &test.Options, shard.Of(&t.Scenario).Runs)
	reporter.files.again = options.again(a.program, c.Flags())
	collectRarely()
	var result *scenario.Result
	if saved != nil {
		result, err = reporter.repeatSaved(ctx, test, t, saved, options.repeat.Repeats)
	} else if result, err = test.Search(ctx, t.Scenario); err == nil {
		err = reporter.confirm(ctx, test, result, options.repeat.Repeats)
	}
	reporter.bar.clear()
	if err = cmp.Or(err, test.Close()); result == nil {
		return a.explainTestError(ctx, t, err)
	} else if err != nil {
		err = internalError{err}
	}
	return errors.Join(reporter.report(result), err)
}

// again is the command that repeats a failure of the code, given that failure's file.
func (o *testOptions) again(program string, flags *pflag.FlagSet) func(file string) []string {
	words := []string{program, "test", o.code.File}
	for _, name := range []string{"classpath", "python"} {
		if flags.Changed(name) {
			words = append(words, "--"+name, flags.Lookup(name).Value.String())
		}
	}
	return func(file string) []string {
		if o.code.File == "" {
			return append([]string{program, "test", "--replay", file, "--"}, o.code.Command...)
		}
		return append(slices.Clip(words), "--replay", file)
	}
}

func (a *app) explainTestError(ctx context.Context, t *target, err error) error {
	_, ofCode := errors.AsType[foreign.CodeError](err)
	_, ofSetting := errors.AsType[*field.Error](err)
	_, ofSavedRun := errors.AsType[savedRunError](err)
	switch {
	case ctx.Err() != nil:
		return a.reportStop(t.Recipes[0], "stopped before the first run")
	case ofCode || ofSetting || ofSavedRun:
		return t.locate(err)
	default:
		return internalError{err}
	}
}
