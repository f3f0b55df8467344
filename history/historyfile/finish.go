package historyfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
)

var errPastMidnight = errors.New("the times have no date, and may run past midnight; log the date too")

// place is a line of one of the files. The zero place is none.
type place struct {
	file int32
	line int
}

func placeOf(e *history.Event) place { return place{e.File, e.Line} }

// here is a line of the file that is being read.
func (b *builder) here(line int) place { return place{int32(len(b.source.Files) - 1), line} }

func (b *builder) locate(at place) string { return b.source.Locate(at.file, at.line) }

func (b *builder) errorAt(at place, err error) error {
	return fmt.Errorf("%s:%d: %w", b.source.Files[at.file], at.line, err)
}

// finish orders the events, and checks that they make sense together.
func (b *builder) finish() (*history.Outline, error) {
	if b.count == 0 && b.source.Skipped > 0 {
		return nil, b.errorAt(b.firstSkipped, errors.New(`neither this line nor any other is an event, with "process", "type" and "f"`))
	}
	if len(b.filled) > 0 {
		b.events, b.filled = slices.Concat(append(b.filled, b.events)...), nil
	}
	if b.source.Skipped > 0 {
		b.source.FirstSkipped = b.locate(b.firstSkipped)
	}
	if err := b.unifySessions(); err != nil {
		return nil, err
	}
	if err := b.order(); err != nil {
		return nil, err
	}
	if b.isJepsen && b.hasInfo {
		b.events, b.source.Retired = retire(b.events)
	}
	return b.outline()
}

func (b *builder) outline() (*history.Outline, error) {
	outline, at, err := history.OutlineOfFiles(b.events, b.source)
	if err != nil {
		return nil, b.errorAt(placeOf(&b.events[at]), err)
	}
	return outline, nil
}

// order gives the events their times in nanoseconds, and sorts them if they all have one.
func (b *builder) order() error {
	b.clock.inNanoseconds = b.clock.inNanoseconds || b.isJepsen
	dated := b.clock.toNanoseconds(b.events)
	timed, untimed := b.clock.timed(), b.clock.first[absent]
	if untimed.line == 0 {
		err := b.checkZones()
		if err == nil {
			b.source.Zoned = dated && b.clock.first[localDate].line == 0 && b.clock.first[timeOfDay].line == 0
			sortByTime(b.events, &b.source)
		}
		return err
	}
	if b.clock.underTimeKey {
		return b.errorAt(untimed, fmt.Errorf(`"time" is missing, though %s has one; give it on every lock event or none`, b.locate(timed)))
	}
	for i := range b.events {
		e := &b.events[i]
		if !isLockEvent(e) {
			continue
		}
		// A date under another key, on only some events, is not their time.
		if e.Time = 0; e.File != untimed.file {
			return b.errorAt(untimed, errors.New(`"time" is missing, and the events of several files have no order without it`))
		}
	}
	return nil
}
