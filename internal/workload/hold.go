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

// hold uses the lock in every way that its recipe allows.
func hold(a *actor) {
	a.linger(client.Think)
	a.build()
	use := a.chooseUse()
	mode := history.Exclusive
	if use == read {
		mode = history.Shared
	}
	g := a.acquire(mode, a.choosePatience())
	if g == nil {
		return
	}
	if a.Recipe.Reentrant && a.p.Choose(client.DrawReentry, 2) == 1 && a.work(g, 0) {
		a.reenter(g, 2) // once would not tell a count from a flag
	}
	if a.work(g, 0) && use == downgrade {
		if reading, _ := a.attempt(history.Shared, blocking, nil); reading != nil {
			a.release(g)
			g = reading
			a.work(g, 0)
		}
	}
	a.release(g)
}

// reenter acquires again so many times, each inside the last, and releases them.
func (a *actor) reenter(outer *grip, times int) {
	if inner, _ := a.attempt(outer.mode, blocking, outer); inner != nil {
		if times > 1 {
			a.reenter(outer, times-1)
		}
		a.release(inner)
	}
}

func (a *actor) chooseUse() use {
	if facetsOf(a.lock).ReadWrite == nil {
		return write
	}
	if a.Recipe.Downgrades {
		return use(a.p.Choose(client.DrawMode, 3))
	}
	return use(a.p.Choose(client.DrawMode, 2))
}
