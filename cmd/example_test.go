package cmd_test

import (
	"github.com/zksim/zksim/cmd"
	"github.com/zksim/zksim/recipes/locks"
)

// This is the whole main of a program that takes every command, such as "run five-leases".
func ExampleMain() {
	recipe := locks.CuratorSemaphore(5)
	recipe.Name = "five-leases"
	cmd.Main(recipe)
}
