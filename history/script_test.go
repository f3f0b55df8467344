package history_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
)

// script turns a short story into a JSON Lines file, one second to a line. Steps are
// separated by semicolons, and each is "PROCESS VERB [/LOCK] [shared] [KEY=VALUE]...".
// The verbs take and leave are a whole acquire and release. Any other is f, or f:type;
// the type defaults to info.
func script(story string) string {
	var file strings.Builder
	now := 0
	emit := func(members map[string]any, f, kind string) {
		now++
		members["time"], members["f"], members["type"] = now*1e9, f, kind
		_ = json.NewEncoder(&file).Encode(members)
	}
	for step := range strings.SplitSeq(story, ";") {
		words := strings.Fields(step)
		members := map[string]any{"process": words[0]}
		for _, word := range words[2:] {
			if key, value, ok := strings.Cut(word, "="); ok {
				members[key] = value
			} else if word[0] == '/' {
				members["lock"] = word
			} else {
				members["mode"] = word
			}
		}
		if f, ok := map[string]string{"take": "acquire", "leave": "release"}[words[1]]; ok {
			completion := map[string]any{"process": words[0], "token": members["token"], "session": members["session"]}
			delete(members, "token")
			delete(members, "session")
			emit(members, f, "invoke")
			emit(completion, f, "ok")
		} else if f, kind, ok := strings.Cut(words[1], ":"); ok {
			emit(members, f, kind)
		} else {
			emit(members, f, "info")
		}
	}
	return file.String()
}

func mustRead(t testing.TB, file string) []Event {
	t.Helper()
	events, err := historyfile.Read("h", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func judge(t *testing.T, story string) Judgement {
	t.Helper()
	return Check(mustRead(t, script(story)))
}
