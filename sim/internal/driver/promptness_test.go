package driver

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAStallCountsBeforeItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := &process{}, &process{}
		pool := &Pool{processes: []*process{first, second}}
		expect := func(when string, lag time.Duration, busy bool) {
			t.Helper()
			if pool.Lag() != lag || pool.Busy() != busy {
				t.Errorf("%s: got a lag of %v and busy %v, want %v and %v", when, pool.Lag(), pool.Busy(), lag, busy)
			}
		}
		expect("before any ping", 0, false)

		first.promptness.expectAt(time.Now())
		time.Sleep(5 * time.Second)
		expect("during a stall", 5*time.Second, true)

		first.promptness.expectAt(time.Now())
		first.promptness.expectAt(time.Now().Add(time.Hour))
		expect("after a prompt answer", 5*time.Second, false)

		second.promptness.expectAt(time.Now())
		time.Sleep(time.Second)
		expect("during a shorter stall of another process", 6*time.Second, true)
	})
}
