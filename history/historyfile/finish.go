package historyfile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
)

// finish orders the events and checks that they make sense together. An error
// comes with its line.
func (b *builder) finish() (_ *history.Outline, line int, err error) {
	if err := b.checkDeclaredCount(); err != nil {
		return nil, b.declared.line, err
	}
	if len(b.filled) > 0 {
		b.events, b.filled = slices.Concat(append(b.filled, b.events)...), nil
	}
	if line, err := unifySessions(b.events); err != nil {
		return nil, line, err
	}
	switch {
	case b.timed != 0 && b.untimed != 0:
		return nil, b.untimed, fmt.Errorf(`"time" is missing, though line %d has one; give it on every lock event or none`, b.timed)
	case b.untimed == 0 && !slices.IsSortedFunc(b.events, func(x, y history.Event) int { return cmp.Compare(x.Time, y.Time) }):
		sortByTime(b.events)
	}
	return history.OutlineOfFile(b.events, b.extraKeys)
}

// sortByTime is a stable sort that moves each event once. Events are large, and
// logs joined end to end are far from sorted.
func sortByTime(events []history.Event) {
	type key struct {
		time time.Duration
		from int
	}
	keys := make([]key, len(events))
	for i := range events {
		keys[i] = key{events[i].Time, i}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(cmp.Compare(a.time, b.time), a.from-b.from)
	})
	for start := range keys {
		displaced, i := events[start], start
		for keys[i].from != start {
			from := keys[i].from
			events[i], keys[i].from = events[from], i
			i = from
		}
		events[i], keys[i].from = displaced, i
	}
}
