package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// connectionLog is a Connection that writes down what it tells its process.
type connectionLog struct {
	client.Connection
	heard     []string
	lastCall  int
	failFirst bool
	// retry makes a new call in response to each failure.
	retry bool
}

func (l *connectionLog) CallsFailFirst() bool { return l.failFirst }

func (l *connectionLog) Feed(in client.Input) {
	switch in.Kind {
	case client.Replied:
		l.heard = append(l.heard, fmt.Sprint(in.ID, ":", in.Err))
		if l.retry {
			l.call()
		}
	case client.Disconnected:
		l.heard = append(l.heard, "disconnected")
	default:
		l.heard = append(l.heard, "expired")
	}
}

func (l *connectionLog) call() {
	l.lastCall++
	call := &client.Call{}
	call.Caller.Call = l.lastCall
	l.Submit(call)
}

func (l *connectionLog) play(profile recipes.Profile, script string) string {
	l.Reset(client.ProfileOf(profile), l)
	steps := map[string]func(){
		"call": l.call, "dial": l.Dialled, "close": l.Closed, "lap": l.LapEnded, "expire": l.Expired, "refuse": l.FailRefused,
		"reply": func() { l.Remove(l.InFlight()[0].Caller.Call) },
		"race":  func() { l.failFirst = true },
		"retry": func() { l.retry = true },
		"connect": func() {
			for _, call := range l.Connected() {
				l.Submit(call)
			}
		},
	}
	for word := range strings.FieldsSeq(script) {
		steps[word]()
	}
	return strings.Join(l.heard, " ")
}

func TestConnectionFailsCallsAsItsProfileSays(t *testing.T) {
	for _, test := range []struct {
		profile      recipes.Profile
		script, want string
	}{
		{recipes.Java, "call connect call call reply close", "disconnected 2:ConnectionLoss 3:ConnectionLoss"},
		{recipes.Java, "race connect call close", "1:ConnectionLoss disconnected"},
		{recipes.Go, "race connect call close", "disconnected 1:ConnectionLoss"},
		{recipes.Java, "call lap dial close call", "1:ConnectionLoss"},
		{recipes.Go, "call dial close dial close", ""},
		{recipes.Go, "call dial close lap", "1:NoServer"},
		{recipes.Kazoo, "call dial close lap connect close", "disconnected 1:ConnectionLoss"},
		{recipes.Kazoo, "expire call dial call refuse", "expired 1:SessionExpired"},
		{recipes.Go, "expire call refuse connect close", "expired disconnected 1:ConnectionLoss"},
		{recipes.Java, "retry connect call close", "disconnected 1:ConnectionLoss"},
		{recipes.Java, "retry call close close", "1:ConnectionLoss 2:ConnectionLoss"},
	} {
		if got := new(connectionLog).play(test.profile, test.script); got != test.want {
			t.Errorf("%s, %q: got %q, want %q", test.profile, test.script, got, test.want)
		}
	}
}
