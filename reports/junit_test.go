package reports_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

func TestJUnitKeepsAUsersTextAsText(t *testing.T) {
	const text, shown = "]]></failure><b a=\"&\">\x00\x1b\xff\uffff", `]]></failure><b a="&">\x00\x1b` + "\ufffd" + `\uffff`
	run := &scenario.Run{Counterexample: scenario.Counterexample{Property: history.Panic, Summary: text, Details: []string{text}}}
	result := &scenario.Result{Scenario: scenario.Scenario{Recipes: scenario.Names{text}}}
	result.SetFailures(scenario.Finding{ID: "panic/error", Run: run})
	encoded, err := (&reports.Report{Result: result, Files: map[scenario.FailureID]reports.Files{"panic/error": {Counterexample: text}}}).JUnit()
	if err != nil {
		t.Fatal(err)
	}
	var read struct {
		Failures []struct {
			Message string `xml:"message,attr"`
			Text    string `xml:",chardata"`
		} `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal(encoded, &read); err != nil || len(read.Failures) != 1 {
		t.Fatalf("got %+v and error %v from\n%s", read, err, encoded)
	}
	// The text has the summary, the recipe, the detail and the file.
	if f := read.Failures[0]; f.Message != "panic: "+shown || strings.Count(f.Text, shown) != 4 {
		t.Errorf("got %q", f)
	}
}
