// Package zoo is a collection of real lock bugs from public trackers. Each is a
// correct queue lock with one step made wrong, beside a twin in which that step
// is right. They are reductions of the reports, not the projects' own code.
package zoo

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
)

// Bug is one entry of the zoo.
type Bug struct {
	// Flawed is called zoo/NAME, and Fixed zoo/NAME-fixed.
	Flawed, Fixed recipes.Recipe
	// Property is the one that Flawed fails.
	Property history.Property
}

// Bugs lists the zoo.
func Bugs() []Bug {
	entries := slices.Concat(orphans(), hangs(), doubleHolds(), misorderings(), missedLosses())
	return xslices.Map(entries, func(e entry) Bug { return Bug{e.recipe(true), e.recipe(false), e.property} })
}

// All lists each flawed recipe, followed by its twin.
func All() (all []recipes.Recipe) {
	for _, bug := range Bugs() {
		all = append(all, bug.Flawed, bug.Fixed)
	}
	return all
}

// entry describes a bug and its twin.
type entry struct {
	name, summary string
	property      history.Property
	// adjust changes what the recipe promises or needs.
	adjust func(*recipes.Recipe)
	// change edits the steps, which all handles share. Most entries need nothing else.
	change func(s *steps, flawed bool)
	// wrap, if set, builds the recipe's lock around one that has a private copy of the steps.
	wrap func(l *lock, flawed bool) recipes.Lock
}

// bare hides the lost signal and the token, which most of the originals lack.
type bare struct{ recipes.Lock }

func (e entry) recipe(flawed bool) recipes.Recipe {
	r := recipes.Recipe{
		Name: "zoo/" + e.name, Summary: e.summary, Profile: recipes.Go,
		Timed: true, Cancellable: true, Fair: true, NoHerd: true,
	}
	if !flawed {
		r.Name, r.Summary = r.Name+"-fixed", "the same, repaired"
	}
	if e.adjust != nil {
		e.adjust(&r)
	}
	shared := correctSteps()
	if e.change != nil {
		e.change(shared, flawed)
	}
	r.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		if e.wrap != nil {
			return e.wrap(&lock{steps: new(*shared), c: c, dir: path}, flawed), nil
		}
		return bare{&lock{steps: shared, c: c, dir: path}}, nil
	}
	return r
}

func on(profile recipes.Profile) func(*recipes.Recipe) {
	return func(r *recipes.Recipe) { r.Profile = profile }
}

func needing(kind faults.Kind) func(*recipes.Recipe) {
	return func(r *recipes.Recipe) { r.Faults = faults.Set{faults.All, kind} }
}
