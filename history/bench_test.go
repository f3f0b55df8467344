package history

import (
	"bytes"
	"fmt"
	"testing"
	"time"
)

// busyLock is a legal history in which every client is always holding or waiting.
// Each group of holders has the lock together, and every other one reads if readers is set.
func busyLock(operations, clients, group, permits int, readers bool) []Event {
	events := make([]Event, 0, 2*operations+2*clients)
	emit := func(client int, t Type, f Func) *Event {
		e := Event{Time: time.Duration(len(events)) * time.Millisecond, Process: fmt.Sprint("c", client), Type: t, F: f, Lock: "/locks"}
		if t == Invoke && readers && client%(group+1) != 0 {
			e.Mode = Shared
		}
		if t == Invoke && f == Acquire {
			e.Permits = permits
		}
		events = append(events, e)
		return &events[len(events)-1]
	}
	for client := range clients {
		emit(client, Invoke, Acquire)
	}
	for turn, holds := 0, operations/2; turn < holds; {
		size := group
		if readers && turn%(group+1) == 0 {
			size = 1
		}
		for i := turn; i < turn+size; i++ {
			e := emit(i%clients, OK, Acquire)
			e.Token, e.HasToken, e.Session = int64(i), true, "s"+e.Process
		}
		for range size {
			emit(turn%clients, Invoke, Release)
			emit(turn%clients, OK, Release)
			if turn+clients < holds {
				emit(turn%clients, Invoke, Acquire)
			}
			turn++
		}
	}
	return events
}

func expect(b *testing.B, want Verdict, events []Event) {
	if got, violation, reason := Check(events).Verdict(""); got != want {
		b.Fatal(got, violation, reason)
	}
}

// The simulator checks a history of about this size after every run.
func BenchmarkCheckRun(b *testing.B) {
	events := busyLock(24, 4, 1, 0, false)
	b.ReportAllocs()
	for b.Loop() {
		expect(b, Pass, events)
	}
}

func BenchmarkMillionOperations(b *testing.B) {
	for _, tc := range []struct {
		name           string
		group, permits int
		readers        bool
		want           Verdict
	}{
		{"mutex", 1, 0, false, Pass},
		{"read-write", 19, 0, true, Pass},
		{"semaphore", 50, 50, false, Pass},
		{"illegal", 50, 49, false, Fail},
	} {
		b.Run(tc.name, func(b *testing.B) {
			var file bytes.Buffer
			if err := Write(&file, busyLock(1_000_000, 200, tc.group, tc.permits, tc.readers)); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				events, err := Read(tc.name, bytes.NewReader(file.Bytes()))
				if err != nil {
					b.Fatal(err)
				}
				expect(b, tc.want, events)
			}
		})
	}
}
