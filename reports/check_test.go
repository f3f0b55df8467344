package reports_test

import (
	"strings"
	"testing"
)

func TestEventsFromNoFileAreCounted(t *testing.T) {
	check := doubleHold(8, 2, numbered)
	for i := range check.Events {
		check.Events[i].Line = 0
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
