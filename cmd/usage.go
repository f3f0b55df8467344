package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/internal/names"
)

// checkCommandName words cobra's complaint about an unknown command like that about any other name.
func checkCommandName(root *cobra.Command, args []string) error {
	word := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if _, _, err := root.Find(args); err == nil || word < 0 {
		return nil
	}
	return unknownCommand("command", args[word], root)
}

func unknownCommand(noun, word string, parent *cobra.Command) error {
	c, err := names.Find(noun, word, parent.Commands(), (*cobra.Command).Name)
	if err == nil {
		return fmt.Errorf("unknown %s %q; did you mean %q?", noun, word, (*c).Name())
	}
	return err
}

// examples lays out command lines for a help text.
func (a *app) examples(lines ...string) string {
	prefix := "  " + a.program + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

// helpCommand differs from cobra's in that an unknown topic is an error.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Explain a command",
		RunE: func(c *cobra.Command, args []string) error {
			topic, _, err := c.Root().Find(args)
			if err != nil {
				return checkCommandName(c.Root(), args)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// checkShells makes an unknown shell an error, where cobra would print the help and succeed.
func checkShells(root *cobra.Command, args []string) {
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args = nil
		completion.RunE = func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return c.Help()
			}
			return unknownCommand("shell", args[0], c)
		}
	}
}

func explainFlag(c *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		cause := invalid.Unwrap()
		if invalid.GetFlag().Value.Type() == "bool" && errors.Is(cause, strconv.ErrSyntax) {
			cause = fmt.Errorf("expected true or false, and found %q", invalid.GetValue())
		}
		if invalid.GetFlag().Value.Type() == "duration" {
			cause = fmt.Errorf("expected a number and its unit, such as 500ms, 6s or 2m, and found %q", invalid.GetValue())
		}
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, cause)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	word := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" { // a long name with one dash
		word, _, _ = strings.Cut(letters, "=")
		err = fmt.Errorf("unknown flag: -%s", word) // without its value, which may be a password
	}
	var known []string
	c.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
	if nearest, ok := names.Nearest(word, known); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return fmt.Errorf("%w; `%s --help` lists the flags", err, c.CommandPath())
}

// refuseEmpty catches a shell variable that was not set, which would otherwise pass for the default.
func refuseEmpty(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(given *pflag.Flag) {
		if err == nil && strings.TrimSpace(given.Value.String()) == "" {
			err = fmt.Errorf("--%s: is empty; give a value, or leave it out", given.Name)
		}
	})
	return err
}

func noArguments(c *cobra.Command, args []string) error {
	if len(args) != 0 {
		return fmt.Errorf("%s takes no arguments, and was given %q", c.Name(), args[0])
	}
	return nil
}

// oneArgument is cobra.ExactArgs(1), with a message that says what is wanted. It does not repeat the arguments, one of which
// may be a password that has lost its flag.
func oneArgument(what string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return fmt.Errorf("%s takes one argument, %s, and was given %d; does each flag have its one value?", c.Name(), what, len(args))
		case len(args) == 0 || args[0] == "":
			return fmt.Errorf("%s needs %s", c.Name(), what)
		default:
			return nil
		}
	}
}
