package historyfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"github.com/zksim/zksim/history"
)

// builder makes events out of the keys and JSON values that a decoder finds. It
// allocates only for names that it has not seen lately and for extra keys.
type builder struct {
	// events is the latest block of events, and filled has the earlier blocks. Growing one slice would copy each event many times.
	events []history.Event
	filled [][]history.Event
	count  int
	// declared is the number of events that the latest header announced.
	declared struct {
		line, before int
		events       int64
	}
	// The first lock events with and without a time, as lines; zero if there is none.
	timed, untimed int
	extraKeys      []string

	// The event under construction.
	values      [fieldCount][]byte // empty if absent
	extra       []byte             // members of a JSON object, each after a comma
	repeated    *key
	likelyTypos []*key // extra keys that look like typos of known ones
	failureSign string // a member that says that the call failed
	latest      *key

	keys  map[string]*key         // by their JSON text
	funcs map[string]history.Func // the known f that each spelling stands for or is a typo of, or else empty
	// texts has recent names by their hash, and last by field, so that events share their strings.
	// A map of them all would outgrow the processor's cache.
	texts [4096]spelling
	last  [fieldCount]spelling
	seed  maphash.Seed
}

// spelling is a name, both decoded and as it stands in JSON.
type spelling struct{ text, raw string }

// key is what a member's name turned out to mean.
type key struct {
	quoted string
	field  field // fieldCount for an extra key
	typoOf field // the field that an extra key looks like a typo of, or fieldCount
	next   *key  // the key that last came after it, which saves most lookups
	// failureValues are the values of an extra key that say that a call failed.
	failureValues []string
}

func (k *key) saysFailed(value []byte) bool {
	return slices.ContainsFunc(k.failureValues, func(word string) bool { return bytes.EqualFold(bytes.Trim(value, `"`), []byte(word)) })
}

func newBuilder(room int) *builder {
	return &builder{
		latest: &key{},
		events: make([]history.Event, 0, room),
		keys:   map[string]*key{},
		seed:   maphash.MakeSeed(),
		funcs:  map[string]history.Func{},
	}
}

func (b *builder) key(quoted []byte) *key {
	if next := b.latest.next; next == nil || next.quoted != string(quoted) {
		b.latest.next = b.lookUp(quoted)
	}
	b.latest = b.latest.next
	return b.latest
}

func (b *builder) lookUp(quoted []byte) *key {
	if k, ok := b.keys[string(quoted)]; ok {
		return k
	}
	k := &key{quoted: string(quoted), field: fieldCount, typoOf: fieldCount}
	spelt, _ := b.text(quoted)
	name := strings.ToLower(strings.TrimSpace(spelt.text))
	if i := slices.Index(fieldNames[:], name); i >= 0 {
		k.field = field(i)
	} else {
		k.typoOf, k.failureValues = fieldMeant(name), failureValues(name)
		b.extraKeys = append(b.extraKeys, spelt.text)
	}
	b.keys[k.quoted] = k
	return k
}

// set adds a member to the event under construction. It copies value.
func (b *builder) set(k *key, value []byte) {
	switch {
	case k.field == fieldCount:
		b.addExtra(k.quoted, value)
		if k.typoOf != fieldCount {
			b.likelyTypos = append(b.likelyTypos, k)
		}
		if k.saysFailed(value) {
			b.failureSign = k.quoted + ":" + string(value)
		}
	case string(value) == "null", string(value) == `""`:
	case b.has(k.field):
		b.repeated = k
	default:
		b.values[k.field] = append(b.values[k.field], value...)
	}
}

func (b *builder) has(f field) bool { return len(b.values[f]) > 0 }

func (b *builder) addExtra(quoted string, value []byte) {
	b.extra = append(append(append(b.extra, ','), quoted...), ':')
	if value[0] != '{' && value[0] != '[' {
		b.extra = append(b.extra, value...)
		return
	}
	// Without white space, the value fits on a line. It has been parsed already, so this cannot fail.
	b.extra, _ = jsontext.AppendFormat(b.extra, value, jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// end completes the event, or the header, that starts on line.
func (b *builder) end(line int) error {
	err := b.build(line)
	for f := range b.values {
		b.values[f] = b.values[f][:0]
	}
	b.extra, b.likelyTypos, b.failureSign = b.extra[:0], b.likelyTypos[:0], ""
	return err
}

func (b *builder) build(line int) error {
	if b.repeated != nil {
		return fmt.Errorf("%s is given twice", b.repeated.quoted)
	}
	if isHeader, err := b.header(line); isHeader || err != nil {
		return err
	}
	if b.count == maxEvents {
		return fmt.Errorf("a history may have at most %d events", maxEvents)
	}
	e := b.add(line)
	for f := range fieldCount {
		if !b.has(f) {
			continue
		}
		if err := b.parse(f, e); err != nil {
			if f.isStrict(e) {
				return err
			}
			b.addExtra(`"`+fieldNames[f]+`"`, b.values[f])
		}
	}
	// A violation, or the expiry of a named session, need not name a process.
	anonymous := e.F == history.Violated || e.F == history.Expire && e.Session != ""
	for _, f := range []field{fieldType, fieldF, fieldProcess} {
		if !b.has(f) && (f != fieldProcess || !anonymous) {
			return cmp.Or(b.checkTypos(), fmt.Errorf("%q is missing", fieldNames[f]))
		}
	}
	if len(b.extra) > 0 {
		e.Extra = "{" + string(b.extra[1:]) + "}"
	}
	b.noteTime(e)
	e.ModeOmitted = e.F.IsCall() && e.Judged() && !b.has(fieldMode) && (e.F == history.Release || e.Type != history.Invoke)
	return b.validate(e)
}

// add starts an event, at the time of the one before it.
func (b *builder) add(line int) *history.Event {
	n := len(b.events)
	var now time.Duration
	if n > 0 {
		now = b.events[n-1].Time
	}
	if n > 0 && n == cap(b.events) {
		b.filled, b.events = append(b.filled, b.events), make([]history.Event, 0, min(2*b.count, 1<<16))
	}
	b.events, b.count = append(b.events, history.Event{Time: now, Line: line}), b.count+1
	return &b.events[len(b.events)-1]
}

// header reports whether the members make a header rather than an event.
func (b *builder) header(line int) (bool, error) {
	if !b.has(fieldVersion) || b.has(fieldProcess) && b.has(fieldType) && b.has(fieldF) {
		return false, nil
	}
	switch n, err := b.integer(fieldVersion); {
	case err != nil:
		return false, err
	case n > history.Version:
		return false, fmt.Errorf("this history has version %d, and this zksim reads up to version %d", n, history.Version)
	case n < 1:
		return false, fmt.Errorf("there is no version %d", n)
	}
	if b.has(fieldProcess) || b.has(fieldType) || b.has(fieldF) {
		return false, nil
	}
	err := b.checkDeclaredCount() // of the file before, if several are joined
	if err == nil && b.has(fieldEvents) {
		b.declared.line, b.declared.before = line, b.count
		b.declared.events, err = b.integer(fieldEvents)
	}
	return true, err
}

// checkDeclaredCount compares the events with the count in the header, which is the only way to tell that a file was cut at the end
// of a line.
func (b *builder) checkDeclaredCount() error {
	if found := b.count - b.declared.before; int64(found) < b.declared.events {
		return fmt.Errorf(`the file is cut off: the header on line %d has "events":%d, and %d follow it`, b.declared.line, b.declared.events, found)
	}
	return nil
}

func (b *builder) noteTime(e *history.Event) {
	isLockEvent := e.F.AffectsHolds() && e.Judged()
	switch {
	case b.has(fieldTime) && isLockEvent:
		b.timed = cmp.Or(b.timed, e.Line)
	case isLockEvent:
		b.untimed, e.Time = cmp.Or(b.untimed, e.Line), 0
	}
}

// validate refuses an event that is well formed, but would not be judged as its writer meant.
func (b *builder) validate(e *history.Event) error {
	switch {
	case !e.Judged():
		return nil
	case e.Type == history.Invoke && !e.F.IsCall():
		return fmt.Errorf(`%s is a notice, not a call; write one line, of type "info"`, e.F)
	case e.F == history.Acquire && e.Type == history.OK && b.failureSign != "":
		return fmt.Errorf(`this acquire is "ok", but has %s; log one that did not get the lock as "fail"`, b.failureSign)
	case e.F == history.Violated && e.Property == "":
		return errors.New(`"property" is missing`)
	}
	return b.checkTypos()
}

func (b *builder) checkTypos() error {
	for _, k := range b.likelyTypos {
		if !b.has(k.typoOf) {
			return fmt.Errorf("unknown key %s; did you mean %q?", k.quoted, fieldNames[k.typoOf])
		}
	}
	return nil
}
