package historyfile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zksim/zksim/history"
)

// unifySessions gives one spelling to each numeric session id, because ZooKeeper prints an id in hexadecimal and its clients return
// a number that may be signed.
func (b *builder) unifySessions() error {
	events, first := b.events, map[uint64]*history.Event{}
	for i := range events {
		e := &events[i]
		if id, ok := sessionID(e.Session, 10); ok && e.Judged() {
			if first[id] == nil {
				first[id] = e
			}
			e.Session = first[id].Session
		}
	}
	for i := 0; i < len(events) && len(first) > 0; i++ {
		e := &events[i]
		if _, decimal := sessionID(e.Session, 10); decimal && len(e.Session) <= 8 || !e.Judged() {
			continue // short numbers, such as 10 and 16, are too likely to match by chance
		}
		if id, ok := sessionID(e.Session, 16); ok && first[id] != nil && first[id].Session != e.Session {
			return b.errorAt(placeOf(e), fmt.Errorf(`session %q may be %q of %s, in hexadecimal; if so write "0x" before it, and if not give it another name`,
				e.Session, first[id].Session, b.locate(placeOf(first[id]))))
		}
	}
	return nil
}

// sessionID reads a name as 64 bits, in base unless it has "0x". Languages differ on which side of that a sign goes.
func sessionID(name string, base int) (id uint64, ok bool) {
	digits, negative := strings.CutPrefix(name, "-")
	if len(digits) > 2 && strings.EqualFold(digits[:2], "0x") {
		negative = negative || digits[2] == '-'
		digits, base = strings.TrimPrefix(digits[2:], "-"), 16
	}
	if digits == "" || base == 10 && digits[0] > '9' { // spares the usual name an allocated error
		return 0, false
	}
	id, err := strconv.ParseUint(digits, base, 64)
	if negative {
		id = -id
	}
	return id, err == nil
}
