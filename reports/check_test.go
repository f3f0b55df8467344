package reports_test

import (
	"html"
	"os"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

func TestEventsFromNoFileAreCounted(t *testing.T) {
	check := doubleHold(8, 2, numbered)
	for i := range check.Outline.Events() {
		check.Outline.Events()[i].Line = 0
	}
	page, err := check.Page()
	if err != nil {
		t.Fatal(err)
	}
	for _, shown := range []string{check.Text(), string(page)} {
		if !strings.Contains(shown, "event 4") || strings.Contains(shown, "line 0") || strings.Contains(shown, `"lines":`) {
			t.Errorf("got %.2000s", shown)
		}
	}
	if object, err := check.JSON(); err != nil || strings.Contains(object, `"line"`) {
		t.Errorf("got %s, with error %v", object, err)
	}
}

func TestThePageHasTheNotesAsText(t *testing.T) {
	check := doubleHold(8, 2, numbered)
	check.Judgement.Survey = &history.Survey{Doubts: []history.Doubt{
		{Text: "<b>c1</b> may be two"}, {Property: history.Fencing, Text: "beside the point"},
	}}
	page, err := check.Page()
	if text := string(page); err != nil || !strings.Contains(text, "&lt;b&gt;c1&lt;/b&gt; may be two") || strings.Contains(text, "beside the point") {
		t.Errorf("the page has the wrong notes, with error %v", err)
	}
}

func TestARunsHistoryLeavesNoDoubtAboutAPass(t *testing.T) {
	for _, recipe := range []string{"fenced", "curator-rwlock", "curator-multilock", "curator-semaphore"} {
		for seed := range int64(30) {
			s := scenario.Default(recipe)
			s.Seed, s.Seeds, s.Clients, s.Threads = seed, 1, 1+int(seed%3), 1+int(seed%2)
			result := searchtest.Search{Scenario: s}.Whole(t)
			outline := history.NewOutline(result.Run.History)
			plain := outline.Check()
			want, _, _ := plain.Verdict("")
			if want == history.Pass && !plain.Contended {
				want = history.Inconclusive
			}
			if got, _, reason := outline.Audit().Verdict(""); got != want {
				t.Errorf("%s, seed %d: %s becomes %s: %s", recipe, seed, want, got, reason)
			}
		}
	}
}

func TestAFailedReleaseIsExplained(t *testing.T) {
	const log = `{:process 1 :type :invoke :f :acquire}
{:process 1 :type :ok :f :acquire}
{:process 1 :type :invoke :f :release}
{:process 2 :type :invoke :f :acquire}
{:process 2 :type :ok :f :acquire}
{:process 1 :type :fail :f :release :error [:not-found "no lease"]}`
	events, err := historyfile.Read("h.edn", strings.NewReader(log))
	if err != nil {
		t.Fatal(err)
	}
	check := reports.Check{Outline: history.NewOutline(events), Judgement: history.Check(events)}
	page, err := check.Page()
	if err != nil {
		t.Fatal(err)
	}
	const want = `the release by process 1 fails (line 6: ["not-found","no lease"]), which leaves its hold standing`
	for _, shown := range []string{check.Text(), html.UnescapeString(string(page))} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in %.300s", want, shown)
		}
	}
}

// FuzzCheck takes any history that reads as far as its reports.
func FuzzCheck(f *testing.F) {
	for _, name := range []string{"fence.edn", "retired.edn", "rfc3339-bad.jsonl"} {
		text, err := os.ReadFile("../history/historyfile/testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(`{"process":"a","type":"invoke","f":"acquire"}` + "\n" + `{"process":"a","type":"info","f":"violation","property":"progress","error":"stuck"}`)
	f.Fuzz(func(t *testing.T, text string) {
		events, err := historyfile.Read("h", strings.NewReader(text))
		if err != nil {
			return
		}
		check := reports.Check{Outline: history.NewOutline(events)}
		check.Judgement = check.Outline.Audit()
		_, err = check.JSON()
		if err == nil && strings.HasPrefix(check.Text(), "FAIL") {
			_, err = check.Page()
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
