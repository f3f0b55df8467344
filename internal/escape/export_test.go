package escape

import (
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// Read inspects a recipe even if it is built in.
func Read(recipe recipes.Recipe) (read bool, escapes []recipes.EscapeCause) {
	s := readSource(client.FrameOf(recipe.New))
	return s.read, s.escapes
}
