package unmodified

import (
	"io"
	"log"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// plainLock is one node. Its lost signal fires when that node is deleted.
type plainLock struct {
	conn *zk.Conn
	lost chan struct{}
}

func (l *plainLock) Lock() error {
	if _, err := l.conn.Create("/lock", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		return err
	}
	_, _, deleted, err := l.conn.ExistsW("/lock")
	if l.lost = make(chan struct{}); err == nil {
		go func(lost chan struct{}) {
			<-deleted
			close(lost)
		}(l.lost)
	}
	return err
}

func (l *plainLock) Unlock() error         { return l.conn.Delete("/lock", -1) }
func (l *plainLock) Lost() <-chan struct{} { return l.lost }

func ourConn(e Endpoint) *zk.Conn {
	conn, _ := e.Connect()
	return conn
}

// stepsOf returns a function that plays one client of plainLock, under one fault.
func stepsOf(t *testing.T, connect func(Endpoint) *zk.Conn, fault faults.Fault) func(int64, engine.Detail) []scenario.Step {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	check := &Check{Recipe: recipes.Recipe{Name: "plain"}, Build: func(e Endpoint) (Built, error) {
		conn := connect(e)
		return Built{Locker: &plainLock{conn: conn}, Close: conn.Close}, nil
	}}
	s := scenario.Default("plain")
	s.Clients, s.Rounds, s.Plan = 1, 1, faults.Plan{fault}
	config, err := check.newConfig(s)
	if err != nil {
		t.Fatal(err)
	}
	return func(seed int64, detail engine.Detail) (steps []scenario.Step) {
		if err := escape.WatchBubbles(func(pulse *escape.Pulse) error {
			b := &bubbles{test: t, host: t, check: check, pulse: pulse}
			_, report, err := b.play(t.Context(), engine.Case{Config: config, Seed: seed}, detail)
			if err == nil {
				steps = report.Record().Steps
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
		return steps
	}
}

func told(steps []scenario.Step) string {
	var text strings.Builder
	for _, phrase := range story.Narrate(steps) {
		text.WriteString(phrase.Text + "\n")
	}
	return text.String()
}

var outageInHold = faults.Fault{Kind: faults.Outage, Client: 1, Step: &faults.Step{Call: faults.Hold}, For: 3 * time.Second}

func TestAStoryHasTheCallsThatTheLibraryFailsAndTheRunIsTheSame(t *testing.T) {
	play, shown := stepsOf(t, ourConn, outageInHold), 0
	want := regexp.MustCompile(`gets NoServer from Delete at unsent_test.go:\d+ \(never sent\)\ngets an error from release: ` + zk.ErrNoServer.Error())
	for seed := range int64(10) {
		steps := play(seed, engine.WithStory)
		text := told(steps)
		if failed := strings.Contains(text, "release: "+zk.ErrNoServer.Error()); failed != want.MatchString(text) || failed != strings.Contains(text, "from Delete at") {
			t.Errorf("seed %d:\n%s", seed, text)
		} else if failed {
			shown++
		}
		if !reflect.DeepEqual(slices.DeleteFunc(steps, func(s scenario.Step) bool { return s.Unsent }), play(seed, engine.WithSteps)) {
			t.Errorf("seed %d gives another run when its story is told", seed)
		}
	}
	if shown == 0 {
		t.Error("no release fails inside the library")
	}
}

func TestAStoryHasTheCallsThatWaitInALocksOwnConnection(t *testing.T) {
	play := stepsOf(t, func(e Endpoint) *zk.Conn {
		conn, _, err := zk.Connect(e.Servers, e.SessionTimeout, zk.WithDialer(e.Dial), zk.WithLogger(log.New(io.Discard, "", 0)))
		if err != nil {
			panic(err)
		}
		return conn
	}, outageInHold)
	for seed := range int64(10) {
		if strings.Contains(told(play(seed, engine.WithStory)), "has no connection for Delete at unsent_test.go:") {
			return
		}
	}
	t.Error("no story has the call")
}

func TestAHolderIsNotSaidToHearWhatItHasYetToRead(t *testing.T) {
	play, late := stepsOf(t, ourConn, faults.Fault{Kind: faults.DeleteNode, Client: 1, Step: &faults.Step{Call: faults.Hold}}), 0
	for seed := range int64(20) {
		steps := play(seed, engine.WithSteps)
		i := slices.IndexFunc(steps, func(s scenario.Step) bool { return s.Kind == scenario.Event })
		lost := slices.IndexFunc(steps, func(s scenario.Step) bool { return s.Kind == scenario.Did && s.Did.F == "lost" })
		if i < 0 || lost < i || steps[lost].Time == steps[i].Time {
			continue
		}
		if late++; !steps[i].Late {
			t.Errorf("seed %d:\n%s", seed, told(steps))
		}
	}
	if late == 0 {
		t.Error("no holder is slow to read")
	}
}
