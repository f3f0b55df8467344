package reports_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

func ExampleText() {
	s := scenario.Default("tutorial")
	s.Property, s.First = history.Exclusion, true
	simulation, err := sim.New(s, locks.All())
	if err != nil {
		log.Fatal(err)
	}
	result, err := simulation.Search(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	// The story follows, and depends on the seed.
	verdict, _, _ := strings.Cut(reports.Text(result, ""), ":")
	fmt.Println(verdict)
	// Output: FAIL  exclusion
}

func ExampleCheck() {
	const name, file = "two.jsonl", `{"process":"c1","type":"invoke","f":"acquire","lock":"/a"}
{"process":"c1","type":"ok","f":"acquire"}
{"process":"c2","type":"invoke","f":"acquire","lock":"/a"}
{"process":"c2","type":"ok","f":"acquire"}`

	events, err := historyfile.Read(name, strings.NewReader(file))
	if err != nil {
		log.Fatal(err)
	}
	check := reports.Check{Name: name, Outline: history.NewOutline(events), Judgement: history.Check(events)}
	headline, _, _ := strings.Cut(check.Text(), "\n")
	fmt.Println(headline)
	// Output: FAIL  exclusion: c1 and c2 both hold /a        two.jsonl
}
