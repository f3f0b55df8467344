//go:build live

package sweep_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/testkit/browsertest"
	"github.com/zksim/zksim/recipes/scenario"
)

func TestReportInBrowser(t *testing.T) {
	save := func(s *scenario.Sweep) string {
		path := filepath.Join(t.TempDir(), "report.html")
		if err := os.WriteFile(path, files(t, s)["report.html"], 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	page := browsertest.Open(t, save(byServers()))
	if n := browsertest.Eval[int](page, `[...document.querySelectorAll("figure svg")].filter(e => e.getBoundingClientRect().height > 300).length`); n != 8 {
		t.Errorf("%d figures are shown", n)
	}
	if table := page.Text("table"); !strings.Contains(table, "1.00 [0.950, 1.05]") || !strings.Contains(table, "real") {
		t.Errorf("the first table is\n%s", table)
	}
	if link := browsertest.Eval[string](page, `document.querySelector("p a").getAttribute("href")`); link != "results.csv" {
		t.Errorf("the numbers are said to be in %s", link)
	}
	page.Dark()
	if paper := browsertest.Eval[string](page, `getComputedStyle(document.body).backgroundColor`); paper != "rgb(26, 26, 26)" {
		t.Errorf("in dark mode the page is %s", paper)
	}
	if *keep != "" {
		page.Screenshot(filepath.Join(*keep, "report.png"))
	}

	page.Go(save(hostile()))
	if n := browsertest.Eval[int](page, `document.querySelectorAll("script, img").length`); n != 0 {
		t.Errorf("names became %d elements", n)
	}
	if page.Text("li") != script || !strings.Contains(page.Text("table"), awkward[1]) || !strings.Contains(page.Text(".warning"), "2 of 20") {
		t.Errorf("the page says\n%s", page.Text("body"))
	}
}
