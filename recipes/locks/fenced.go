package locks

import (
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// ErrLost is the error of re-entering a fenced lock whose lost signal has fired.
var ErrLost = queue.ErrLost

// Fenced is the lock that we recommend. It keeps its place in the queue across
// reconnections, removes its node after every failure, signals loss as soon as
// its connection is in doubt, and gives each hold a rising token.
func Fenced() recipes.Recipe {
	steps := queue.Careful()
	return recipes.Recipe{
		Name: "fenced", Summary: "the recommended lock: cleans up, signals loss, gives a fencing token",
		Profile: recipes.Go, Reentrant: true, Timed: true, Cancellable: true, Fair: true, NoHerd: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) { return steps.New(c, path), nil },
	}
}
