package live_test

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/live"
)

var catalog = slices.Concat(locks.All(), zoo.All())

func TestMain(m *testing.M) {
	code := m.Run()
	zktest.Stop()
	os.Exit(code)
}

// chroot makes a node on the shared server that only one login can use, and returns a way to list it.
func chroot(t *testing.T, login string) (hosts live.Hosts, children func() []string) {
	hosts = live.Hosts{Addresses: []string{zktest.Address(t)}, Chroot: "/" + strings.ReplaceAll(t.Name(), "/", "-")}
	do := func(op znode.Op) *znode.Node {
		conn, err := zkraw.Dialer{Digest: login}.Dial(context.Background(), hosts.Addresses[0], jute.Hello{Timeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		reply, err := conn.Do(znode.Request{Op: op, Path: hosts.Chroot, Flags: zk.FlagPersistent})
		if err != nil || reply.Node == nil && reply.Err != znode.NodeExists {
			t.Fatal(err, reply.Err)
		}
		return reply.Node
	}
	do(znode.Create)
	return hosts, func() []string { return do(znode.GetChildren).AppendChildren(nil) }
}

// searchShared runs a scenario as on a user's cluster, and checks that nothing is left there.
func searchShared(ctx context.Context, t *testing.T, s scenario.Scenario) *scenario.Result {
	t.Helper()
	const login = "me:secret"
	hosts, children := chroot(t, login)
	s.Servers = 1
	search, err := live.NewSearch(s, catalog, false)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := live.Connect(t.Context(), hosts, login)
	if err != nil {
		t.Fatal(err)
	}
	search.Record = true
	result, err := search.Run(ctx, cluster)
	if err != nil {
		t.Fatal(err)
	}
	if during := children(); len(during) != 1 {
		t.Errorf("the chroot has %v, want one root", during)
	}
	if err := cluster.Close(); err != nil || len(children()) > 0 {
		t.Errorf("closing gives %v, and leaves %v", err, children())
	}
	return result
}

func scripted(recipe string, plan ...faults.Fault) scenario.Scenario {
	s := scenario.Default(recipe)
	s.Plan, s.Seeds, s.Rounds, s.Timing.Tick = plan, 1, 1, live.Tick
	s.Timing.Session, s.Timing.Hold = 1500*time.Millisecond, 50*time.Millisecond
	return s
}

func TestAHolderThatHearsLateOfItsExpiryIsNotBlamed(t *testing.T) {
	t.Parallel()
	s := scripted("textbook", faults.Fault{Kind: faults.Pause, Client: 1, Step: &faults.Step{Call: faults.Hold}, For: 3 * time.Second})
	s.Rounds, s.Property = 3, history.Exclusion
	if result := searchShared(t.Context(), t, s); result.Verdict != history.Pass || result.StaleOverlaps == 0 {
		t.Errorf("got %s (%s) with %d stale overlaps", result.Verdict, result.Reason, result.StaleOverlaps)
	}
}

func TestALostReplyOrphansANodeAndTheSimulatorAgrees(t *testing.T) {
	t.Parallel()
	s := scripted("go-zookeeper", faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Children, When: faults.Committed}})
	s.Timing.Session = 2 * time.Second
	result := searchShared(t.Context(), t, s)
	if result.Verdict != history.Fail || result.Run.Property != history.Orphan {
		t.Fatalf("got %s (%s), %q", result.Verdict, result.Reason, result.Run.Summary)
	}
	replay, err := sim.NewReplay(&result.Run.Counterexample, catalog)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := replay.Run(); err != nil || again.Verdict != history.Fail {
		t.Errorf("the simulator gives %+v, %v", again, err)
	}
}

func TestAnInterruptedSearchIsInconclusiveAndTidy(t *testing.T) {
	t.Parallel()
	zktest.Address(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if result := searchShared(ctx, t, scenario.Default("fenced")); result.Verdict != history.Inconclusive {
		t.Errorf("got %s", result.Verdict)
	}
}

func TestConnectSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	hosts, _ := chroot(t, "me:secret")
	nobody, err := zktest.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	for want, test := range map[string]struct {
		hosts live.Hosts
		login string
	}{
		"cannot reach the cluster: " + nobody.String(): {live.Hosts{Addresses: []string{nobody.String()}}, "me:secret"},
		"no answer to the handshake":                   {live.Hosts{Addresses: []string{silent.Addr().String()}}, ""},
		"the cluster wants a login":                    {hosts, ""},
		"the cluster refuses this login":               {hosts, "me:secret2"},
		"the chroot /missing does not exist":           {live.Hosts{Addresses: hosts.Addresses, Chroot: "/missing"}, ""},
	} {
		_, err := live.Connect(t.Context(), test.hosts, test.login)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
