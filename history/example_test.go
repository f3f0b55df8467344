package history_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
)

func Example() {
	const file = `{"process":"c1","type":"invoke","f":"acquire","lock":"/a"}
{"process":"c2","type":"invoke","f":"acquire","lock":"/a"}
{"process":"c1","type":"ok","f":"acquire"}
{"process":"c2","type":"ok","f":"acquire"}`

	events, err := historyfile.Read("example.jsonl", strings.NewReader(file))
	if err != nil {
		log.Fatal(err)
	}
	verdict, violation, _ := history.Check(events).Verdict(history.Exclusion)
	fmt.Printf("%s: %s\n", verdict, violation.Summary)
	for _, i := range violation.Events {
		fmt.Printf("line %d: %s\n", events[i].Line, events[i].Process)
	}
	// Output:
	// fail: c1 and c2 both hold /a
	// line 3: c1
	// line 4: c2
}
