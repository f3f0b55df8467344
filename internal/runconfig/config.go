// Package runconfig checks a scenario, and looks up the recipes and the workload that it names.
package runconfig

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// Config is a checked scenario with its names looked up. It is shared by all runs.
type Config struct {
	scenario.Scenario
	// FaultKinds are those that a run may draw.
	FaultKinds []faults.Kind

	// Setup is what the judge is told of each run.
	Setup judge.Setup

	workload *workload.Workload
	recipes  []*recipes.Recipe
	// resized has the config for each of sizes, if the scenario varies anything.
	resized []*Config
}

// New normalizes a scenario, and finds its recipes in the catalog.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Config, error) {
	if err := s.Normalize(); err != nil {
		return nil, err
	}
	config := &Config{Scenario: s}
	config.Recipes = nil
	for _, name := range s.Recipes {
		recipe, err := find(name, catalog)
		if err != nil {
			return nil, field.In("recipe", err)
		}
		config.Recipes, config.recipes = append(config.Recipes, recipe.Name), append(config.recipes, recipe)
	}
	if err := config.applyDefaults(); err != nil {
		return nil, err
	}
	config.Setup = judge.Setup{Spec: config.workload.Spec, Property: config.Property}
	for id := 1; id <= config.Fresh(); id++ {
		config.Setup.Clients = append(config.Setup.Clients, config.describe(id))
	}
	return config, config.prepareSizes()
}

// applyDefaults fills in what the scenario leaves to its first recipe.
func (c *Config) applyDefaults() (err error) {
	first := c.recipes[0]
	if len(c.Faults) == 0 && len(c.Plan) == 0 {
		c.Faults = slices.Clone(first.Faults)
		if err := c.Faults.Normalize(); err != nil {
			return field.In("recipe", err)
		}
	}
	c.FaultKinds = c.Allowed().Kinds()
	if c.workload, err = workload.Lookup(cmp.Or(c.Workload, first.Workload, workload.Default)); err != nil {
		return field.In("workload", err)
	}
	c.Workload = c.workload.Name
	for _, recipe := range c.recipes {
		if err := c.workload.Suits(recipe, c.Threads); err != nil {
			return field.In("workload", err)
		}
	}
	return field.In("property", c.workload.Shows(c.Property, c.Distinct()))
}

// Spec is what judges the workload.
func (c *Config) Spec() *judge.Spec { return c.Setup.Spec }

func find(name string, catalog []recipes.Recipe) (*recipes.Recipe, error) {
	switch recipe, err := names.Find("recipe", name, catalog, func(r recipes.Recipe) string { return r.Name }); {
	case err != nil:
		return nil, err
	case recipe.New == nil:
		return nil, errors.New(recipe.Name + " has no New function")
	case client.ProfileOf(recipe.Profile) == nil:
		return nil, fmt.Errorf("%s has the profile %q; set recipes.Java, Curator, Go or Kazoo", recipe.Name, recipe.Profile)
	default:
		return recipe, nil
	}
}

// describe names a client's threads and locks, as a history will.
func (c *Config) describe(id int) judge.Client {
	described := judge.Client{Recipe: c.Recipe(id), Threads: []string{fmt.Sprintf("c%d", id)}}
	for t := 2; t <= c.Threads && id != c.Fresh(); t++ {
		described.Threads = append(described.Threads, fmt.Sprintf("c%d.%d", id, t))
	}
	for _, part := range described.Recipe.Parts {
		described.Locks = append(described.Locks, workload.LockPath+"/"+part)
	}
	switch {
	case c.workload == workload.Election:
		described.Locks = []string{history.Leadership}
	case !slices.ContainsFunc(c.recipes, func(r *recipes.Recipe) bool { return r.Summary != standInSummary }):
		described.Locks = []string{""} // unmodified code chooses its own path
	case len(described.Locks) == 0:
		described.Locks = []string{workload.LockPath}
	}
	return described
}

// Processors is how many workers the scenario allows.
func (c *Config) Processors() int { return cmp.Or(c.Workers, runtime.GOMAXPROCS(0)) }

// Fresh is the number of the client that joins in the quiet phase.
func (c *Config) Fresh() int { return c.Clients + 1 }

// Recipe is the lock that a client uses.
func (c *Config) Recipe(id int) *recipes.Recipe { return c.recipes[(id-1)%len(c.recipes)] }

// Name is what a client is called.
func (c *Config) Name(id int) string { return c.Setup.Clients[id-1].Threads[0] }

// Part is a client's share of a run.
func (c *Config) Part(id int, events *event.Stream, store *workload.Store) workload.Part {
	part := workload.Part{
		ID: id, Name: c.Name(id), Workload: c.workload, Recipe: c.Recipe(id), Threads: c.Threads, Rounds: c.Rounds,
		Events: events, Store: store,
	}
	if id == c.Fresh() {
		part.Threads, part.Rounds = 1, 0
	}
	return part
}

// Resized is the config of a smaller scenario with the same recipes and workload.
func (c *Config) Resized(s scenario.Scenario) (*Config, error) {
	return New(s, c.Distinct())
}

// NewStore is the data that the lock protects, as a run begins.
func (c *Config) NewStore() workload.Store {
	return workload.NewStore(c.Clients * c.Threads * c.Rounds)
}

// Distinct lists the scenario's recipes.
func (c *Config) Distinct() []recipes.Recipe {
	return xslices.Map(c.recipes, func(r *recipes.Recipe) recipes.Recipe { return *r })
}

// EnoughClients is how many it takes to exceed the permits of a scenario's recipes, if that is more than it has.
func EnoughClients(s *scenario.Scenario, catalog []recipes.Recipe) int {
	clients := s.Clients
	for _, name := range s.Recipes {
		if recipe, err := find(name, catalog); err == nil { // New will say what is wrong
			clients = max(clients, min(recipe.Permits, scenario.MaxClients-1)/max(s.Threads, 1)+1)
		}
	}
	return clients
}

// CheckNames refuses a name that two recipes share. Only the first of them could ever be run.
func CheckNames(catalog []recipes.Recipe) error {
	for i, recipe := range catalog {
		if slices.ContainsFunc(catalog[:i], func(r recipes.Recipe) bool { return strings.EqualFold(r.Name, recipe.Name) }) {
			return fmt.Errorf("two recipes are called %q; give each its own name", recipe.Name)
		}
	}
	return nil
}

const standInSummary = "unmodified code"

// StandIn is the recipe of unmodified code, which only carries its name and promises.
func StandIn(r recipes.Recipe) recipes.Recipe {
	r.Summary, r.Profile = standInSummary, recipes.Go
	r.New = func(recipes.Client, string) (recipes.Lock, error) { return nil, errors.ErrUnsupported }
	return r
}

// PromisesOf describes a stand-in, so that another process can make it again.
func PromisesOf(r *recipes.Recipe) scenario.Promises {
	return scenario.Promises{
		Permits: r.Permits, Reentrant: r.Reentrant, Timed: r.Timed, Cancellable: r.Cancellable,
		NoOverruns: r.NoOverruns, Fair: r.Fair, NoHerd: r.NoHerd, Workload: r.Workload,
	}
}

// Promising returns a stand-in that makes those promises.
func Promising(name string, p scenario.Promises) recipes.Recipe {
	return StandIn(recipes.Recipe{
		Name: name, Permits: p.Permits, Reentrant: p.Reentrant, Timed: p.Timed, Cancellable: p.Cancellable,
		NoOverruns: p.NoOverruns, Fair: p.Fair, NoHerd: p.NoHerd, Workload: p.Workload,
	})
}
