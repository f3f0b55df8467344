package simtest_test

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/internal/testprocess"
	"github.com/zksim/zksim/sim/simtest"
)

// usersTests are what TestAsAUser may do. Each is given the words after its name.
var usersTests = map[string]func(t *testing.T, words []string){
	"permits": func(t *testing.T, words []string) {
		simtest.CheckConn(t, withPermits(number(words[0])), simtest.Seeds(int64(number(words[1])), 20), simtest.Property(history.Exclusion))
	},
	"workers": func(t *testing.T, words []string) {
		simtest.CheckServers(t, connecting(stock), simtest.Seeds(1, 40), simtest.Faults(faults.Drop), simtest.Edit(func(s *scenario.Scenario) { s.Workers = number(words[0]) }))
	},
	"shard": func(t *testing.T, words []string) {
		simtest.CheckConn(t, newCareful, simtest.Seeds(1, 60), simtest.Fair(), simtest.Shard(int64(number(words[0])), int64(number(words[1])), words[2]))
	},
	"counts-its-starts": func(t *testing.T, _ []string) {
		if err := os.Mkdir(strconv.Itoa(os.Getpid()), 0o700); err != nil {
			t.Fatal(err)
		}
		simtest.CheckConn(t, newCareful, simtest.Seeds(1, 100), simtest.Edit(func(s *scenario.Scenario) { s.Workers = 1 }))
	},
	"set-up-by-a-subtest": func(t *testing.T, _ []string) {
		permits := 1
		t.Run("set up", func(*testing.T) { permits = 2 })
		t.Run("check", func(t *testing.T) { simtest.CheckConn(t, withPermits(permits), simtest.Seeds(1, 10), noFaults) })
	},
	"reads-its-settings": func(t *testing.T, _ []string) {
		simtest.CheckConn(t, doing(func(*careful) error {
			_, _ = os.ReadFile("settings" + os.Getenv("LOCK_SETTINGS"))
			return nil
		}), simtest.Seeds(1, 20))
	},
	"logs-in": func(t *testing.T, words []string) {
		simtest.CheckConn(t, loggingIn(words[0]), simtest.Seeds(1, 40), simtest.First())
	},
	"duration": func(t *testing.T, _ []string) {
		simtest.CheckConn(t, newCareful, simtest.Duration(200*time.Millisecond), simtest.Edit(func(s *scenario.Scenario) { s.Seed = time.Now().UnixMicro() % 1e9 }))
	},
	"from-a-map": func(t *testing.T, _ []string) {
		for _, permits := range map[string]int{"a": 1, "b": 1, "c": 2, "d": 1} {
			simtest.CheckConn(t, withPermits(permits), simtest.Seeds(1, 10), noFaults)
		}
	},
	"only-once": func(t *testing.T, _ []string) {
		if os.Mkdir("done", 0o700) == nil {
			simtest.CheckConn(t, newCareful)
		}
	},
	"on-real-servers": func(t *testing.T, _ []string) {
		simtest.CheckConn(t, withPermits(2), noFaults, simtest.First(), simtest.Local(1))
	},
}

func number(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

const userVariable = "SIMTEST_USER"

func TestAsAUser(t *testing.T) {
	words := strings.Fields(os.Getenv(userVariable))
	if len(words) == 0 {
		t.Skip("the other tests of this file run it")
	}
	usersTests[words[0]](t, words[1:])
}

// user runs TestAsAUser in a folder of its own.
type user struct {
	*testing.T
	dir, binary string
	env, flags  []string
}

func newUser(t *testing.T) user {
	short.Skip(t)
	if _, err := testprocess.Binary(); err != nil { // it cannot be built from that folder
		t.Fatal(err)
	}
	t.Parallel()
	return user{T: t, dir: t.TempDir(), binary: os.Args[0]}
}

// runs returns the output, which must match want.
func (u user) runs(words string, passes bool, want string) string {
	u.Helper()
	test := exec.Command(u.binary, append(u.flags, "-test.run=^TestAsAUser$", "-test.v")...)
	test.Dir, test.Env = u.dir, slices.Concat(os.Environ(), u.env, []string{userVariable + "=" + words})
	output, err := test.CombinedOutput()
	if passes != (err == nil) || !regexp.MustCompile("(?s)"+want).Match(output) {
		u.Fatalf("%s: got %v and:\n%s", words, err, output)
	}
	return string(output)
}

func TestASavedFailureIsPlayedFirst(t *testing.T) {
	u := newUser(t)
	u.runs("permits 2 1", false, `FAIL  exclusion.*the test now plays testdata/zksim/TestAsAUser/exclusion-\S+\.json first`)
	u.runs("permits 2 500", false, `FAIL  exclusion.* 20 of 20 repeats.*this is the saved failure testdata/zksim/TestAsAUser/exclusion-`)
	u.runs("permits 1 1", true, `saved failures? in testdata/zksim/TestAsAUser did not come back`)

	if err := os.WriteFile(filepath.Join(u.dir, "testdata/zksim/TestAsAUser/cut.json"), []byte("{\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	u.runs("permits 1 1", false, `simtest: testdata/zksim/TestAsAUser/cut.json`)
}

func TestChildrenDoNotChangeTheResult(t *testing.T) {
	u := newUser(t)
	varying := regexp.MustCompile(`(?m)^.*(page:|output:|--- FAIL).*$`)
	var outputs []string
	for _, workers := range []string{"1", "3"} {
		u.dir = t.TempDir()
		outputs = append(outputs, varying.ReplaceAllString(u.runs("workers "+workers, false, `distinct failures`), ""))
	}
	if outputs[0] != outputs[1] {
		t.Errorf("one child gives:\n%s\nand three:\n%s", outputs[0], outputs[1])
	}
}

func TestShardsOfAGoLockMerge(t *testing.T) {
	u := newUser(t)
	merged := func(count int) string {
		var parts []*scenario.Part
		for index := range count {
			u.runs("shard "+strconv.Itoa(index)+" "+strconv.Itoa(count)+" part.json", true, `PASS`)
			text, err := os.ReadFile(filepath.Join(u.dir, "part.json"))
			if err != nil {
				t.Fatal(err)
			}
			read, err := scenariofile.ReadParts("part.json", bytes.NewReader(text))
			if parts = append(parts, read...); err != nil {
				t.Fatal(err)
			}
		}
		result, err := sim.Merge(parts, nil)
		if err != nil {
			t.Fatal(err)
		}
		return reports.Text(result, "")
	}
	if whole, halves := merged(1), merged(2); whole != halves || !strings.Contains(whole, "PASS  lock: no failure in 60 runs") {
		t.Errorf("one shard gives:\n%s\nand two:\n%s", whole, halves)
	}
}

func TestOneWorkerNeedsOneChild(t *testing.T) {
	u := newUser(t)
	u.runs("counts-its-starts", true, `PASS`)
	if starts, _ := os.ReadDir(u.dir); len(starts) != 2 {
		t.Errorf("the test was started %d times", len(starts))
	}
}

func TestAChildRunsTheSubtestsBeforeItsCheck(t *testing.T) {
	newUser(t).runs("set-up-by-a-subtest", false, `FAIL  exclusion`)
}

func TestTheCacheOfGoTestKnowsWhatTheChildrenRead(t *testing.T) {
	u := newUser(t)
	u.flags = []string{"-test.testlogfile=inputs"}
	u.runs("reads-its-settings", true, `PASS`)
	if inputs, err := os.ReadFile(filepath.Join(u.dir, "inputs")); !regexp.MustCompile(`(?s)getenv LOCK_SETTINGS\n.*/settings\n`).Match(inputs) {
		t.Errorf("got %v and:\n%s", err, inputs)
	}
}

const password = "hunter2"

// loggingIn keeps its directory for those who know the password.
func loggingIn(guess string) connBuilder {
	return altered(func(l *careful) simtest.Locker {
		_ = l.retry(func() error { return l.conn.AddAuth("digest", []byte("ann:"+guess)) })
		_ = l.retry(func() error {
			_, err := l.conn.Create(dir, nil, 0, zk.DigestACL(zk.PermAll, "ann", password))
			return recipes.Ignore(err, zk.ErrNodeExists)
		})
		return impatientOfRefusals{l}
	})
}

// impatientOfRefusals returns the error at which a careful lock would try again at once, for ever.
type impatientOfRefusals struct{ *careful }

func (l impatientOfRefusals) Lock() error {
	var refusal error
	_ = l.retry(func() error {
		_, _, refusal = l.conn.Children(dir)
		return recipes.Ignore(refusal, zk.ErrNoAuth)
	})
	if refusal != nil {
		return refusal
	}
	return l.careful.Lock()
}

func TestALoginIsCheckedAndKeptOutOfEveryFile(t *testing.T) {
	u := newUser(t)
	u.flags = []string{"-test.artifacts", "-test.outputdir=" + u.dir}
	u.runs("logs-in "+password, true, `PASS`)
	written := u.runs("logs-in "+password+"2", false, `FAIL  panic.*NoAuth.*page: .*`)
	if err := filepath.WalkDir(u.dir, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path) // a folder has none
		written += string(text)
		return err
	}); err != nil || !strings.Contains(written, `"go_test"`) || !strings.Contains(written, "<html") {
		t.Fatalf("the saved failure or its page is missing (%v)", err)
	}
	_, hash, _ := strings.Cut(zk.DigestACL(0, "ann", password)[0].ID, ":")
	for _, secret := range []string{password, hash, base64.RawStdEncoding.EncodeToString([]byte("ann:" + password))[:12]} {
		if strings.Contains(written, secret) {
			t.Errorf("%q has been written", secret)
		}
	}
}

func TestATimeBudgetEndsTheSearch(t *testing.T) {
	newUser(t).runs("duration", true, `PASS  lock: no failure in .*--seeds`)
}

func TestEachCheckOfALoopIsMade(t *testing.T) {
	newUser(t).runs("from-a-map", false, `FAIL  exclusion`)
}

func TestACheckThatNoChildComesToFails(t *testing.T) {
	newUser(t).runs("only-once", false, `did not come to this check.*simtest.InProcess`)
}

func TestTheWeakerSearchIsNoPass(t *testing.T) {
	u := newUser(t)
	program, err := os.ReadFile(os.Args[0])
	if u.binary = filepath.Join(u.dir, "copied.test"); err == nil {
		err = os.WriteFile(u.binary, program, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	u.env = []string{"PATH=" + u.dir}
	u.runs("permits 1 1", false, `INCONCLUSIVE  lock: no failure, but Go could not be patched.*simtest.InProcess.*"go": executable file not found`)
	u.runs("permits 2 1", false, `FAIL  exclusion.*not the full search`)
}
