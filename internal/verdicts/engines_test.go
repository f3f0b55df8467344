package verdicts

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/simtest"
)

type engine string

const (
	run       engine = "run"
	explore   engine = "explore"
	checkConn engine = "conn"
)

// A report is what an engine prints.
type report string

var headline = regexp.MustCompile(`(PASS|INCONCLUSIVE|FAIL)  ([\w-]+).*`)

func (r report) headline() string { return headline.FindString(string(r)) }
func (r report) passes() bool     { return strings.HasPrefix(r.headline(), "PASS") }
func (r report) undecided() bool  { return strings.HasPrefix(r.headline(), "INCONCLUSIVE") }
func (r report) ranOut() bool     { return r.undecided() && strings.Contains(r.headline(), " ran out") }

// fails reports whether the verdict is a failure of one of the properties.
func (r report) fails(properties ...history.Property) bool {
	m := headline.FindStringSubmatch(string(r))
	return m != nil && m[1] == "FAIL" && slices.Contains(properties, history.Property(m[2]))
}

// count is the number that comes after a label, or 0.
func (r report) count(label string) int {
	m := regexp.MustCompile(label + `\s+([\d,]+)`).FindStringSubmatch(string(r))
	if m == nil {
		return 0
	}
	n, _ := strconv.Atoi(strings.ReplaceAll(m[1], ",", ""))
	return n
}

// perRun is a count of a pass, divided by its runs.
func (r report) perRun(label string) float64 {
	return float64(r.count(label)) / float64(r.count("failure in"))
}

// defaults is the scenario that the command line starts from.
func defaults(recipe recipes.Recipe) scenario.Scenario {
	s := scenario.Default(recipe.Name)
	s.Clients = runconfig.EnoughClients(&s, all(recipe))
	return s
}

// simulate does as zksim run does, but does not shrink a failure unless the test is verbose.
func simulate(t *testing.T, recipe recipes.Recipe, edit func(*scenario.Scenario)) report {
	t.Helper()
	s := defaults(recipe)
	s.LeaveOpen(func(string) bool { return false })
	s.First = true
	edit(&s)
	simulation, err := sim.New(s, all(recipe))
	if err != nil {
		t.Fatal(err)
	}
	simulation.KeepWhole, simulation.Thorough = !*shrink, true
	result, err := simulation.Search(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report(reports.Text(result, ""))
}

// exhaust does as zksim explore does.
func exhaust(t *testing.T, recipe recipes.Recipe, edit func(*scenario.Scenario)) report {
	t.Helper()
	s := defaults(recipe)
	s.Rounds = model.DefaultRounds
	edit(&s)
	exploration, err := model.New(s, all(recipe))
	if err != nil {
		t.Fatal(err)
	}
	result, err := exploration.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report(reports.Text(result, ""))
}

const childVariable = "VERDICTS_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// parallel is t.Parallel, except in a child of apart, since a check repeats exactly only if it runs alone.
func parallel(t *testing.T) {
	if !isChild() {
		t.Parallel()
	}
}

// apart runs a check in a process of its own, since it takes a real *testing.T and may fail it.
// The child runs the same test, and ends here. So a test must do nothing slow before its one call.
func apart(t *testing.T, check func()) report {
	t.Helper()
	if isChild() {
		check()
		t.SkipNow()
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), os.Args[0], append(os.Args[1:len(os.Args):len(os.Args)], "-test.run="+pattern, "-test.v=true", "-test.count=1", "-test.testlogfile=", "-rapid.nofailfile")...)
	child.Env = append(os.Environ(), childVariable+"=1")
	output, err := child.CombinedOutput()
	if r := report(output); r.headline() == "" || r.passes() != (err == nil) {
		t.Fatalf("the check ended with %v and:\n%s", err, output)
	}
	return report(output)
}

// onGoZookeeper checks a design as ordinary Go.
func onGoZookeeper(t *testing.T, d design, opts ...simtest.Option) report {
	t.Helper()
	recipe := d.recipe()
	opts = append(opts, simtest.First())
	for _, promise := range []struct {
		made   bool
		option simtest.Option
	}{
		{recipe.Reentrant, simtest.Reentrant()}, {recipe.Fair, simtest.Fair()}, {recipe.NoHerd, simtest.NoHerd()}, {recipe.Permits > 1, simtest.Permits(recipe.Permits)},
		{d.kind == readWrite, simtest.ReadSide(func(l simtest.Locker) simtest.Locker {
			return l.(interface{ readSide() simtest.Locker }).readSide()
		})},
	} {
		if promise.made {
			opts = append(opts, promise.option)
		}
	}
	build := func(conn *zk.Conn, events <-chan zk.Event, name string) simtest.Locker {
		c := newDirect(conn, events, name)
		return locker{c, d.newLock(c, dir)}.offered()
	}
	return apart(t, func() {
		if !d.has(ownsByName) {
			simtest.CheckConn(t, func(conn *zk.Conn, events <-chan zk.Event) simtest.Locker { return build(conn, events, "host") }, opts...)
			return
		}
		simtest.CheckDialer(t, func(n simtest.Network) (simtest.Locker, error) {
			conn, events, err := connect(n)
			if err != nil {
				return nil, err
			}
			return build(conn, events, n.Name), nil
		}, opts...)
	})
}
