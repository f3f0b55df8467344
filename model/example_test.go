package model_test

import (
	"context"
	"fmt"
	"log"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// The textbook's lock is right in every interleaving with one expiry, but not with one dropped connection.
func Example() {
	for _, kind := range []faults.Kind{faults.Expire, faults.Drop} {
		s := scenario.Default("textbook")
		s.Faults, s.Rounds = faults.Set{kind}, 1
		exploration, err := model.New(s, locks.All())
		if err != nil {
			log.Fatal(err)
		}
		result, err := exploration.Run(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(kind, result.Verdict)
	}
	// Output:
	// expire pass
	// drop fail
}
