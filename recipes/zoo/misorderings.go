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
		change: func(s *queue.Steps, flawed bool) {
			s.Name = func(c recipes.Client) string { return fmt.Sprintf("x-%016x-%s-", c.SessionID(), c.GUID()) }
			if flawed {
				s.Place = sortedBy(queue.WholeName)
			}
		},
	}, {
		name: "sequence-overflow", summary: "numbers are compared as text, even past the last one (kazoo issue 730)",
		property: history.Exclusion, adjust: needing(faults.SequenceLimit),
		change: func(s *queue.Steps, flawed bool) {
			if flawed {
				s.Renew, s.Place = nil, sortedBy(func(name string) string { return queue.TextAfter("-lock-", name) })
			}
		},
	}, {
		name: "two-libraries", summary: "one library does not see the other's nodes (kazoo PR 599)",
		property: history.Exclusion,
		wrap: func(l *queue.Lock, flawed bool) recipes.Lock {
			if l.Client.Rand(2) == 0 {
				return plain{l}
			}
			l.Name = kazooName
			if flawed {
				l.Place = sortedBy(func(name string) string {
					_, number, _ := strings.Cut(name, kazooMarker)
					return number
				})
			}
			return plain{l}
		},
	}, {
		name: "all-watch-the-first", summary: "every waiter watches the holder (kazoo 7dd4c4c)",
		property: history.Herd,
		change: func(s *queue.Steps, flawed bool) {
			if flawed {
				s.Place = firstInLine
			}
		},
	}}
}

const kazooMarker = "__lock__"

func kazooName(c recipes.Client) string { return c.GUID() + kazooMarker }

func sortedBy(key func(name string) string) recipes.Rule {
	return func(names []string, own string) recipes.Answer { return queue.Predecessor(names, own, key) }
}

func firstInLine(names []string, own string) recipes.Answer {
	ahead := queue.BySequence(names, own)
	for _, name := range names {
		if ahead.Name != "" && znode.SequenceDigits(name) < znode.SequenceDigits(ahead.Name) {
			ahead.Name = name
		}
	}
	return ahead
}
