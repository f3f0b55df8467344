package history_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/zksim/zksim/history"
)

// busyLock is a legal history in which every client is always holding or waiting.
func busyLock(holds, clients int) (events []Event) {
	emit := func(turn int, t Type, f Func) *Event {
		events = append(events, Event{
			Time: time.Duration(len(events)) * time.Millisecond, Process: fmt.Sprint("c", turn%clients), Type: t, F: f, Lock: "/locks",
		})
		return &events[len(events)-1]
	}
	for client := range clients {
		emit(client, Invoke, Acquire)
	}
	for turn := range holds {
		e := emit(turn, OK, Acquire)
		e.Token, e.HasToken, e.Session = int64(turn), true, "s"+e.Process
		emit(turn, Invoke, Release)
		emit(turn, OK, Release)
		if turn+clients < holds {
			emit(turn, Invoke, Acquire)
		}
	}
	return events
}

// The simulator checks a history of about this size after every run. cmd has the benchmark of long ones.
func BenchmarkCheckRun(b *testing.B) {
	events := busyLock(12, 4)
	b.ReportAllocs()
	for b.Loop() {
		if got, violation, reason := Check(events).Verdict(""); got != Pass {
			b.Fatal(got, violation, reason)
		}
	}
}
