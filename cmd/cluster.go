package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/live"
)

// loginVariable keeps a password out of the list of processes.
const loginVariable = "ZKSIM_AUTH"

// clusterFlags say which real servers to use.
type clusterFlags struct {
	local          int
	connect, login string
	hosts          live.Hosts
}

func (f *clusterFlags) bind(flags *pflag.FlagSet) {
	flags.Var(whole(&f.local), "local", "start an ensemble of this many real servers on loopback")
	flags.StringVar(&f.connect, "connect", "", "use a running cluster: host:port,host:port/chroot")
	flags.StringVar(&f.login, "auth", "", "with --connect, a digest login as user:password; or set "+loginVariable)
}

// check reads the flags. Its errors never repeat one that could hold a password.
func (f *clusterFlags) check(flags *pflag.FlagSet) (err error) {
	switch local := flags.Changed("local"); {
	case local == flags.Changed("connect"):
		return errors.New("give either --local N, to start real servers here, or --connect HOSTS, to use your own")
	case local && f.login != "":
		return errors.New("--auth: is only for --connect")
	case local:
		return field.Within("--local", f.local, 1, scenario.MaxServers)
	}
	f.login = cmp.Or(f.login, os.Getenv(loginVariable))
	if f.login != "" && !strings.Contains(f.login, ":") {
		return fmt.Errorf("--auth or %s: expected user:password", loginVariable)
	}
	f.hosts, err = live.ParseHosts(f.connect)
	return field.In("--connect", err)
}

func (f *clusterFlags) size() int { return cmp.Or(f.local, len(f.hosts.Addresses)) }

// use starts or connects to the cluster, calls work, and then cleans up. A local one gets the scenario's observers and timing.
func (f *clusterFlags) use(ctx context.Context, s *scenario.Scenario, work func(*live.Cluster) error) (err error) {
	var cluster *live.Cluster
	if f.local > 0 {
		cluster, err = live.LocalWithObservers(ctx, f.local, s.Observers, s.Timing)
	} else {
		cluster, err = live.Connect(ctx, f.hosts, f.login)
	}
	if err == nil {
		err = work(cluster)
	}
	if ctx.Err() != nil {
		err = nil // an interruption is not an error
	}
	if cluster != nil {
		err = errors.Join(err, cluster.Close())
	}
	if err != nil {
		return internalError{err}
	}
	return nil
}
