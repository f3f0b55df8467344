package zoo

import (
	"fmt"
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// misorderings are the bugs in reading the queue.
func misorderings() []entry {
	return []entry{{
		name: "order-by-name", summary: "names sort by the session id in them, not by number (ZOOKEEPER-2931)",
		property: history.Exclusion,
		change: func(s *steps, flawed bool) {
			s.name = func(c recipes.Client) string { return fmt.Sprintf("x-%016x-%s-", c.SessionID(), c.GUID()) }
			if flawed {
				s.order = sortedBy(queue.WholeName)
			}
		},
	}, {
		name: "sequence-overflow", summary: "numbers are compared as text, even past the last one (kazoo issue 730)",
		property: history.Exclusion, adjust: needing(faults.SequenceLimit),
		change: func(s *steps, flawed bool) {
			if flawed {
				s.ignoresOverflow, s.order = true, sortedBy(func(name string) string { return queue.TextAfter("-lock-", name) })
			}
		},
	}, {
		name: "two-libraries", summary: "one library does not see the other's nodes (kazoo PR 599)",
		property: history.Exclusion,
		wrap: func(l *lock, flawed bool) recipes.Lock {
			if l.c.Rand(2) == 0 {
				return bare{l}
			}
			l.name = kazooName
			if flawed {
				l.order = sortedBy(func(name string) string {
					_, number, _ := strings.Cut(name, kazooMarker)
					return number
				})
			}
			return bare{l}
		},
	}, {
		name: "all-watch-the-first", summary: "every waiter watches the holder (kazoo 7dd4c4c)",
		property: history.Herd,
		change: func(s *steps, flawed bool) {
			if flawed {
				s.order = firstInLine
			}
		},
	}}
}

const kazooMarker = "__lock__"

func kazooName(c recipes.Client) string { return c.GUID() + kazooMarker }

func sortedBy(key func(name string) string) recipes.Rule {
	return func(names []string, own string) recipes.Answer { return recipes.Predecessor(names, own, key) }
}

func firstInLine(names []string, own string) recipes.Answer {
	ahead := recipes.BySequence(names, own)
	for _, name := range names {
		if ahead.Name != "" && znode.SequenceDigits(name) < znode.SequenceDigits(ahead.Name) {
			ahead.Name = name
		}
	}
	return ahead
}
