package zoo

import (
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
)

// missedLosses are the bugs in which a holder works on after its session has ended.
func missedLosses() []entry {
	return []entry{{
		name: "never-lost", summary: "nothing ever fires the lost signal (libkv PR 156)",
		property: history.LossNotice,
		wrap: func(l *lock, flawed bool) recipes.Lock {
			return losable{bare{l}, l, flawed}
		},
	}, {
		name: "unfenced-write", summary: "a deposed leader's write lands (Vespa issue 4532)",
		property: history.Resource, adjust: func(r *recipes.Recipe) { r.Workload = "counter" },
		wrap: func(l *lock, flawed bool) recipes.Lock {
			if flawed {
				return losable{bare{l}, l, false}
			}
			return l
		},
	}}
}

// losable has a lost signal, but no token.
type losable struct {
	bare
	inner  *lock
	silent bool
}

func (l losable) Lost() recipes.Signal {
	if l.silent {
		return &recipes.Latch{}
	}
	return l.inner.Lost()
}
