package escape_test

import (
	"slices"
	"testing"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zoo"
)

// The escapes themselves are tested through an engine, in package sim.
func TestBuiltInRecipesDeserveTrust(t *testing.T) {
	for _, recipe := range slices.Concat(locks.All(), zoo.All()) {
		if guard, err := escape.NewGuard(recipe); err != nil || !guard.Trusted() {
			t.Errorf("%s is not taken as built in: %v", recipe.Name, err)
		}
		if read, escapes := escape.Read(recipe); !read || len(escapes) > 0 {
			t.Errorf("%s: source found: %v, escapes: %v", recipe.Name, read, escapes)
		}
	}
}
