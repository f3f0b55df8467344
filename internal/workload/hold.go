package workload

import (
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
)

// use is what a round does with a read-write lock.
type use int

const (
	write use = iota
	read
	downgrade
)

// useLock uses the lock in every way that its recipe allows.
func useLock(t *thread) {
	t.pause(client.Think)
	t.build()
	use := t.chooseUse()
	mode := history.Exclusive
	if use == read {
		mode = history.Shared
	}
	h := t.acquire(mode, t.chooseLimit())
	if h == nil {
		return
	}
	if t.Recipe.Reentrant && t.scheduler.Choose(client.DrawReentry, 2) == 1 && t.work(h, 0) {
		t.reenter(h, 2) // once would not tell a count from a flag
	}
	if t.work(h, 0) && use == downgrade {
		if reading, _ := t.attempt(history.Shared, blocking, nil); reading != nil {
			t.release(h)
			h = reading
			t.work(h, 0)
		}
	}
	t.release(h)
}

// reenter acquires again so many times, each inside the last, and releases them.
func (t *thread) reenter(outer *hold, times int) {
	if inner, _ := t.attempt(outer.Mode, blocking, outer); inner != nil {
		if times > 1 {
			t.reenter(outer, times-1)
		}
		t.release(inner)
	}
}

func (t *thread) chooseUse() use {
	if optionalOf(t.lock).ReadWrite == nil {
		return write
	}
	if t.Recipe.Downgrades {
		return use(t.scheduler.Choose(client.DrawMode, 3))
	}
	return use(t.scheduler.Choose(client.DrawMode, 2))
}
