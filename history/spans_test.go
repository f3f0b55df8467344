package history_test

import (
	"slices"
	"testing"

	"github.com/zksim/zksim/history"
)

func TestSpans(t *testing.T) {
	events := []history.Event{
		{Process: "a", F: history.Acquire},
		{Process: "a", F: history.Acquire, Type: history.OK},
		{Process: "b", F: history.Acquire},
		{Process: "a", F: history.Expire, Type: history.Info},
		{Process: "b", F: history.Crash, Type: history.Info},
		{Process: "a", F: history.Release},
		{Process: "c", F: history.Acquire, Mode: history.Shared},
	}
	want := []history.Span{
		{Process: "a", Begin: 0, Stale: 7, End: 1},
		{Process: "b", Begin: 2, Stale: 7, End: 4},
		{Process: "c", Begin: 6, Stale: 7, End: 7, Mode: history.Shared},
		{Process: "a", Begin: 1, Stale: 3, End: 5, Held: true},
	}
	outline := history.NewOutline(events)
	if got := outline.Spans(0, len(events)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := outline.Spans(5, 6); !slices.Equal(got, want[3:]) {
		t.Errorf("at the release got %v, want %v", got, want[3:])
	}
}
