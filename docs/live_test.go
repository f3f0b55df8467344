//go:build live

package docs_test

import "testing"

// wrapper has its New in another package than the lock.
const wrapper = `package main

import (
	"example.com/mylock"
	"github.com/zksim/zksim/cmd"
	"github.com/zksim/zksim/recipes"
)

func main() {
	recipe := mylock.Recipe()
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) { return mylock.New(c, path) }
	cmd.Main(recipe)
}
`

func init() {
	thorough = true

	// The page ends with a lock that escapes, which must also be seen from behind a wrapper.
	epilogues["your-own-lock.md"] = func(t *testing.T, r *reader) {
		r.write(t, "check/main.go", wrapper)
		r.run(t, command{
			text: "go build -o zkcheck ./check && ./zkcheck run mylock",
			code: 2, prints: `mylock escapes the engine: \S+lock.go:\d+: time.Sleep`,
		})
	}
}
