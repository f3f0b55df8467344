package runconfig_test

import (
	"testing"

	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

func TestOnlyWhatIsLeftOpenVaries(t *testing.T) {
	keys := []string{"clients", "threads", "rounds", "first-sequence", "first-zxid"}
	values := func(s *scenario.Scenario) [5]int64 {
		return [5]int64{int64(s.Clients), int64(s.Threads), int64(s.Rounds), int64(s.FirstSequence), s.FirstZxid}
	}
	for _, given := range append(keys, "") {
		s := scenario.Default("fenced")
		s.LeaveOpen(func(key string) bool { return key == given })
		config, err := runconfig.New(s, locks.All())
		if err != nil {
			t.Fatal(err)
		}
		const seeds = 1000
		var changed [5]int
		for seed := range int64(seeds) {
			for i, value := range values(&config.For(seed).Scenario) {
				if value != values(&s)[i] {
					changed[i]++
				}
			}
		}
		for i, key := range keys {
			if (changed[i] == 0) != (key == given) || changed[i] > seeds/2 {
				t.Errorf("with %q given, %s differs in %d of %d seeds", given, key, changed[i], seeds)
			}
		}
	}
}

func TestASemaphoreAlwaysHasMoreContendersThanPermits(t *testing.T) {
	semaphore := locks.CuratorSemaphore(5)
	s, catalog := scenario.Default(semaphore.Name), []recipes.Recipe{semaphore}
	s.Clients = runconfig.EnoughClients(&s, catalog)
	s.LeaveOpen(func(string) bool { return false })
	config, err := runconfig.New(s, catalog)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range int64(1000) {
		if c := config.For(seed); c.Clients*c.Threads <= semaphore.Permits {
			t.Fatalf("seed %d has %d clients of %d threads", seed, c.Clients, c.Threads)
		}
	}
}
