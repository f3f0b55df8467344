package cmd

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim/wire"
)

func (a *app) serveCommand() *cobra.Command {
	options := wire.Options{Port: 2181}
	c := &cobra.Command{
		Use:   "serve [SCENARIO]",
		Short: "Serve the simulated ensemble on loopback, to any ZooKeeper client",
		Long: "Serve the simulated ensemble on loopback, to any ZooKeeper client, until Ctrl-C.\n\n" +
			"SCENARIO is a YAML file with the servers, their timing and costs, and the faults. It needs no recipe.\n" +
			"A plan's client N is the Nth session to be opened. Flags override the file.",
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneArgument("a scenario file")(c, args)
		},
		RunE: func(c *cobra.Command, args []string) error { return a.serve(c, args, options) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	defaults := scenario.Default()
	defaults.Faults = faults.Set{faults.None}
	flags.Var(whole(&options.Port), "port", "the first server's port, which the others follow; 0 takes free ones")
	flags.Var(whole(&options.ControlPort), "control", "take commands such as \"stop 2\" on this port; 0 takes a free one")
	bindEnsemble(flags, &defaults)
	bindFaults(flags, &defaults)
	flags.Var(whole(&defaults.Seed), "seed", "the seed that the faults are drawn from")
	flags.BoolVar(&options.Trace, "trace", false, "print every message")
	return c
}

func (a *app) serve(c *cobra.Command, args []string, options wire.Options) (err error) {
	t := &target{Scenario: scenario.Default(), flags: c.Flags()}
	if len(args) > 0 {
		if t.file, err = a.readScenario(args[0]); err != nil {
			return err
		}
		t.Scenario = t.file.Scenario
	}
	if err := a.override(t); err != nil {
		return err
	}
	options.Control = c.Flags().Changed("control")
	log := os.Stdout
	if a.json {
		log = os.Stderr
	}
	// A log that cannot be written is no reason to stop serving.
	options.Log = func(line string) { _, _ = fmt.Fprintln(log, line) }
	ensemble, err := wire.Listen(t.Scenario, options)
	if errors.Is(err, wire.ErrListen) {
		return internalError{fmt.Errorf("%w; choose another --port, or 0 for free ones", err)}
	} else if err != nil {
		return t.locate(err)
	}
	t.Clients = 1 // a socket does not say where its client is, so all stand in the first of sites.clients
	t.noteSurplus()

	ctx := interruptible(c)
	if err := a.print(
		func() string { return ensemble.ConnectString() + "\n" },
		func() (string, error) { return reports.AddressesJSON(ensemble.Addresses(), ensemble.ControlAddress()) },
	); err != nil {
		return err
	}
	if options.Control {
		options.Log("commands: " + ensemble.ControlAddress())
	}
	struck, err := ensemble.Serve(ctx)
	options.Log(reports.Struck(&t.Scenario, struck))
	if err != nil {
		return internalError{err}
	}
	return nil
}
