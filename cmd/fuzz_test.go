package cmd_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/live"
	"github.com/zksim/zksim/sim/sweep"
)

// These are the flags that have a syntax of their own. Nothing here runs or connects.

func FuzzOver(f *testing.F) {
	for _, text := range []string{"servers=5,3", "session=4s,1e1s", "Fault_Rate=0.5,inf", "recipe=fenced+textbook", "preset=regions", "clients=1"} {
		f.Add(text)
	}
	catalog := locks.All()
	f.Fuzz(func(t *testing.T, text string) {
		axis, err := sweep.ParseAxis(text)
		if err != nil {
			return
		}
		settings := sweep.Default()
		settings.Recipes = scenario.Names{"fenced"}
		experiment, err := sweep.New(settings, []sweep.Axis{axis}, catalog)
		if want := settings.Seeds * int64(strings.Count(text, ",")+1); err == nil && experiment.Runs() != want {
			t.Errorf("%q gives %d runs, and not %d", text, experiment.Runs(), want)
		}
	})
}

func FuzzShard(f *testing.F) {
	f.Add("2/4", uint32(7), uint16(10))
	f.Add(" 0 / 100000", uint32(0), uint16(1))
	f.Fuzz(func(t *testing.T, text string, seed uint32, seeds uint16) {
		var shard scenario.Shard
		if shard.UnmarshalText([]byte(text)) != nil {
			return
		}
		search, runs := &scenario.Scenario{Seed: int64(seed), Seeds: int64(seeds)}, int64(0)
		span := shard.Of(search)
		for s := search.Seed; s < search.Seed+search.Seeds; s++ {
			if s%shard.Count == shard.Index%shard.Count {
				if span.Seed(runs) != s {
					t.Fatalf("%v misses seed %d", span, s)
				}
				runs++
			}
		}
		if span.Runs != runs {
			t.Errorf("%v should have %d runs", span, runs)
		}
	})
}

func FuzzConnect(f *testing.F) {
	f.Add("127.0.0.1:2181, [::1]/a/b/")
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := live.ParseHosts(text)
		if err != nil {
			return
		}
		if again, err := live.ParseHosts(strings.Join(hosts.Addresses, ",") + hosts.Chroot + "/"); err != nil || !reflect.DeepEqual(again, hosts) {
			t.Errorf("%q comes back as %q, with error %v", hosts, again, err)
		}
	})
}

func FuzzFaults(f *testing.F) {
	f.Add("All, delete-node")
	f.Add("none")
	f.Fuzz(func(t *testing.T, text string) {
		set := names.Split[faults.Set](text)
		if set.Normalize() == nil && (len(set.Kinds()) == 0) != (set[0] == faults.None) {
			t.Errorf("%q allows %v", text, set.Kinds())
		}
	})
}
