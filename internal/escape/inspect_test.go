package escape_test

import (
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zoo"
)

// The escapes themselves are tested through an engine, in package sim.
func TestBuiltInRecipesDeserveTrust(t *testing.T) {
	// Every recipe of the zoo has the same New.
	all := slices.Concat(zoo.All()[:1], locks.All())
	if testing.Short() {
		all = all[:2]
	}
	for _, recipe := range all {
		if guard, err := escape.NewGuard(recipe); err != nil || !guard.Trusted() {
			t.Errorf("%s is not taken as built in: %v", recipe.Name, err)
		}
		if read, escapes := escape.Read(recipe); !read || len(escapes) > 0 {
			t.Errorf("%s: source found: %v, escapes: %v", recipe.Name, read, escapes)
		}
	}
}

func TestSourceIsLeftUnreadWithoutTheGoCommand(t *testing.T) {
	recipe := recipes.Recipe{New: func(recipes.Client, string) (recipes.Lock, error) {
		time.Sleep(time.Second)
		return nil, nil
	}}
	if read, escapes := escape.Read(recipe); !read || len(escapes) != 1 {
		t.Errorf("with go: source found: %v, escapes: %v", read, escapes)
	}
	t.Setenv("PATH", t.TempDir())
	if read, escapes := escape.Read(recipe); read || len(escapes) > 0 {
		t.Errorf("without go: source found: %v, escapes: %v", read, escapes)
	}
}
