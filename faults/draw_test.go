package faults_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/faults"
)

// rapidSource lets rapid make the choices, so that it tries the extremes and can shrink them.
type rapidSource struct{ t *rapid.T }

func (s rapidSource) Int64N(n int64) int64 { return rapid.Int64Range(0, n-1).Draw(s.t, "choice") }

func duration(low, high time.Duration) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.Int64Range(int64(low), int64(high)), func(n int64) time.Duration { return time.Duration(n) })
}

func TestDrawnPlansAreLawful(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		allowed := rapid.SliceOfDistinct(rapid.SampledFrom(faults.Kinds()), rapid.ID).Draw(t, "allowed")
		shape := faults.Shape{
			Servers: rapid.IntRange(1, 15).Draw(t, "servers"),
			Clients: rapid.IntRange(1, 10_000).Draw(t, "clients"),
			Rounds:  rapid.IntRange(1, 10_000_000).Draw(t, "rounds"),
			// From two of the shortest ticks to twenty of the longest.
			Session: duration(100*time.Millisecond, 20*time.Minute).Draw(t, "session"),
			Sync:    duration(50*time.Millisecond, 1000*time.Minute).Draw(t, "sync"),
			Span:    duration(0, time.Hour).Draw(t, "span"),
		}
		for range 10 {
			plan := faults.Draw(rapidSource{t}, allowed, shape)
			if slices.ContainsFunc(plan, func(f faults.Fault) bool { return !slices.Contains(allowed, f.Kind) }) {
				t.Fatalf("%+v has a kind that is not allowed", plan)
			}
			text, err := json.Marshal(plan)
			if err != nil {
				t.Fatal(err)
			}
			var again faults.Plan
			if err := json.Unmarshal(text, &again); err != nil {
				t.Fatal(err)
			}
			if err := again.Normalize(shape.Servers, shape.Clients); err != nil || !reflect.DeepEqual(again, plan) {
				t.Fatalf("%s comes back as %+v, %v", text, again, err)
			}
		}
	})
}

func TestDrawReachesEveryKind(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	shape := faults.Shape{Servers: 3, Clients: 3, Rounds: 2, Session: 6 * time.Second, Span: time.Second}
	missing := faults.Kinds()
	for range 1000 {
		for _, f := range faults.Draw(source, faults.Kinds(), shape) {
			missing = slices.DeleteFunc(missing, func(k faults.Kind) bool { return k == f.Kind })
		}
	}
	if len(missing) > 0 {
		t.Errorf("never drawn: %v", missing)
	}
}

func TestDrawOutlastsTheEnsemblesTimeout(t *testing.T) {
	for _, sync := range []time.Duration{10 * time.Second, 5 * time.Minute} {
		source := rand.New(rand.NewPCG(1, 2))
		shape := faults.Shape{Servers: 3, Clients: 3, Rounds: 2, Session: 4 * time.Second, Span: time.Second, Sync: sync}
		deposing := 0
		for range 1000 {
			for _, f := range faults.Draw(source, faults.Set{faults.All}.Kinds(), shape) {
				if f.Kind == faults.Partition && f.Silent && f.Servers[0] == faults.Leader && f.For > sync {
					deposing++
				}
			}
		}
		if deposing < 60 {
			t.Errorf("1000 plans cut the leader off silently for over %v only %d times", sync, deposing)
		}
	}
}
