package escape

import "github.com/zksim/zksim/recipes"

// Read inspects a recipe even if it is built in.
func Read(recipe recipes.Recipe) (read bool, escapes []Cause) {
	s := readSource(placeOf(recipe.New))
	return s.read, s.escapes
}
