package scenariofile_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/zksim/zksim/recipes/scenario/scenariofile"
)

func ExampleRead() {
	file, err := scenariofile.Read("pause.yaml", strings.NewReader(`recipe: fenced
plan:
  - {kind: pause, client: 3, step: {call: hold}, for: 8s}
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Recipes, file.Clients, file.Plan[0].For, file.Normalize())

	// An override can make a line of the file wrong.
	file.Clients = 2
	fmt.Println(file.Locate(file.Normalize()))
	// Output:
	// [fenced] 3 8s <nil>
	// pause.yaml:3: plan[0].client: must be from 1 to 2, not 3
}
