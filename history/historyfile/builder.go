package historyfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/zksim/zksim/history"
)

// builder makes events out of the keys and JSON values that a decoder finds. It
// allocates only for names that it has not seen lately and for extra keys.
type builder struct {
	// events is the latest block of events, and filled has the earlier blocks. Growing one slice would copy each event many times.
	events       []history.Event
	filled       [][]history.Event
	count        int
	source       history.Source
	firstSkipped place
	clock        clock
	// isJepsen is set by EDN, or by the "index" and "value" that Jepsen gives every event.
	isJepsen bool
	hasInfo  bool // some event is of type "info"
	fileState

	// The event under construction.
	values [fieldCount][]byte // empty if absent
	extra  []byte             // members of a JSON object, each after a comma
	// These are the values of extra keys with a role.
	value, fence         []byte
	otherTimes           []otherTime
	hasMessage, hasIndex bool
	repeated             *key
	likelyTypos          []*key // extra keys that look like typos of known ones
	failureSign          string // a member that says that the call failed
	latest               *key
	finder               memberFinder
	flat                 []member
	textLine             []byte

	keys  map[string]*key         // by their JSON text
	funcs map[string]history.Func // the known f that each spelling stands for or is a typo of, or else empty
	// texts has recent names by their hash, and last by field, so that events share their strings.
	// A map of them all would outgrow the processor's cache.
	texts [4096]spelling
	last  [fieldCount]spelling
	seed  maphash.Seed
}

// fileState is what the builder keeps for one file.
type fileState struct {
	// declared is the number of events that the latest header announced.
	declared struct {
		line, before int
		events       int64
	}
	// invoked is set after the first call with no "lock", and independent if that had a pair for its "value".
	invoked, independent bool
}

// otherTime is the value of a key that may stand in for "time".
type otherTime struct {
	value    []byte
	onlyDate bool
}

// role is the use that an extra key may have.
type role uint8

const (
	roleNone role = iota
	roleValue
	roleFence
	roleTimestamp
	roleDate
	roleMessage
	roleIndex
)

func roleOf(name string) role {
	switch name = bare(name); {
	case name == "value":
		return roleValue
	case name == "index":
		return roleIndex
	case name == "msg", name == "message", name == "level":
		return roleMessage
	case fenceKey.MatchString(name):
		return roleFence
	case timestampKey.MatchString(name):
		return roleTimestamp
	case dateKey.MatchString(name):
		return roleDate
	}
	return roleNone
}

// spelling is a name, both decoded and as it stands in JSON.
type spelling struct{ text, raw string }

// key is what a member's name turned out to mean.
type key struct {
	quoted string
	field  field // fieldCount for an extra key
	typoOf field // the field that an extra key looks like a typo of, or fieldCount
	role   role
	next   *key // the key that last came after it, which saves most lookups
	// failureValues are the values of an extra key that say that a call failed.
	failureValues []string
}

func (k *key) saysFailed(value []byte) bool {
	return slices.ContainsFunc(k.failureValues, func(word string) bool { return bytes.EqualFold(bytes.Trim(value, `"`), []byte(word)) })
}

func newBuilder() *builder {
	return &builder{
		latest: &key{},
		keys:   map[string]*key{},
		seed:   maphash.MakeSeed(),
		funcs:  map[string]history.Func{},
	}
}

// startFile makes room for about so many more events.
func (b *builder) startFile(name string, room int) {
	b.source.Files, b.fileState = append(b.source.Files, name), fileState{}
	if room > cap(b.events)-len(b.events) {
		b.startBlock(room)
	}
}

func (b *builder) startBlock(room int) {
	if len(b.events) > 0 {
		b.filled = append(b.filled, b.events)
	}
	b.events = make([]history.Event, 0, room)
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
	if i := slices.Index(fieldNames[:], strings.TrimPrefix(name, "fields.")); i >= 0 { // logrus renames a key that it uses itself
		k.field = field(i)
	} else {
		k.typoOf, k.failureValues, k.role = fieldMeant(name), failureValues(name), roleOf(name)
		b.source.ExtraKeys = append(b.source.ExtraKeys, spelt.text)
	}
	b.keys[k.quoted] = k
	return k
}

// set adds a member to the event under construction. It copies value.
func (b *builder) set(k *key, value []byte) {
	switch {
	case k.field == fieldCount:
		start := len(b.extra) + len(k.quoted) + len(",:")
		b.addExtra(k.quoted, value)
		b.noteRole(k.role, b.extra[start:])
		if k.typoOf != fieldCount {
			b.likelyTypos = append(b.likelyTypos, k)
		}
		if k.saysFailed(value) {
			b.failureSign = k.quoted + ":" + string(value)
		}
	case string(value) == "null", string(value) == `""`:
	case k.field == fieldTime && b.has(fieldTime) && (value[0] == '"') != (b.values[fieldTime][0] == '"'):
		// The date is the logger's, and the number is the program's own.
		if value[0] != '"' {
			b.values[fieldTime] = append(b.values[fieldTime][:0], value...)
		}
	case b.has(k.field):
		b.repeated = k
	default:
		b.values[k.field] = append(b.values[k.field], value...)
	}
}

func (b *builder) noteRole(r role, value []byte) {
	switch r {
	case roleNone:
	case roleValue:
		b.value = value
	case roleFence:
		b.fence = value
	case roleTimestamp, roleDate:
		b.otherTimes = append(b.otherTimes, otherTime{value, r == roleDate})
	case roleMessage:
		b.hasMessage = true
	case roleIndex:
		b.hasIndex = true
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

// end completes the object that starts on line, which is an event, a header, or some other line of a log.
func (b *builder) end(line int) error {
	defer b.clear()
	isLogLine := b.has(fieldTime) || len(b.otherTimes) > 0 || b.hasMessage
	switch {
	case b.has(fieldProcess) && b.has(fieldF) && b.hasKnownType():
		return b.addEvent(line)
	case b.has(fieldVersion) && !b.has(fieldProcess) && !b.has(fieldType) && !b.has(fieldF) && !isLogLine:
		return b.header(line)
	}
	return b.unwrap(line)
}

func (b *builder) hasKnownType() bool {
	var t history.Type
	raw := b.values[fieldType]
	return len(raw) > 0 && (usualWord(&t, raw, typeNames) || slices.Contains(typeNames, eventWord(bytes.Trim(raw, `" `))))
}

func (b *builder) clear() {
	for f := range b.values {
		b.values[f] = b.values[f][:0]
	}
	b.extra, b.likelyTypos, b.otherTimes = b.extra[:0], b.likelyTypos[:0], b.otherTimes[:0]
	b.value, b.fence, b.repeated, b.failureSign, b.hasMessage, b.hasIndex = nil, nil, nil, "", false, false
}

func (b *builder) addEvent(line int) error {
	if b.repeated != nil {
		return fmt.Errorf("%s is given twice", b.repeated.quoted)
	}
	if b.count == maxEvents {
		return fmt.Errorf("a history may have at most %d events", maxEvents)
	}
	e := b.add(line)
	for f := range fieldCount {
		if !b.has(f) || f == fieldTime {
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
	b.hasInfo = b.hasInfo || e.Type == history.Info
	if err := b.readTime(e); err != nil {
		return err
	}
	if isLockEvent(e) {
		b.isJepsen = b.isJepsen || b.hasIndex && b.value != nil
		if err := b.readValue(e); err != nil {
			return err
		}
	}
	e.ModeOmitted = e.F.IsCall() && e.Judged() && !b.has(fieldMode) && (e.F == history.Release || e.Type != history.Invoke)
	return b.validate(e)
}

func (b *builder) add(line int) *history.Event {
	if len(b.events) == cap(b.events) {
		b.startBlock(min(2*b.count+1, 1<<16))
	}
	b.events, b.count = append(b.events, history.Event{File: b.here(line).file, Line: line}), b.count+1
	return &b.events[len(b.events)-1]
}

func (b *builder) header(line int) error {
	switch n, err := b.integer(fieldVersion); {
	case err != nil:
		return err
	case n > history.Version:
		return fmt.Errorf("this history has version %d, and this zksim reads up to version %d", n, history.Version)
	case n < 1:
		return fmt.Errorf("there is no version %d", n)
	}
	err := b.checkDeclaredCount() // of the file before, if several are joined
	if err == nil && b.has(fieldEvents) {
		b.declared.line, b.declared.before, b.clock.inNanoseconds = line, b.count, true
		b.declared.events, err = b.integer(fieldEvents)
	}
	return err
}

// checkDeclaredCount compares the events with the count in the header, which is the only way to tell that a file was cut at the end
// of a line.
func (b *builder) checkDeclaredCount() error {
	if found := b.count - b.declared.before; int64(found) < b.declared.events {
		return fmt.Errorf(`the file is cut off: the header on line %d has "events":%d, and %d follow it`, b.declared.line, b.declared.events, found)
	}
	return nil
}

// readTime takes "time", or else another key's time. It prefers one that is the same on every host, and then the plainer name.
func (b *builder) readTime(e *history.Event) error {
	var best reading
	if raw := b.values[fieldTime]; len(raw) > 0 {
		var ok bool
		if best, ok = parseTime(raw); !ok {
			return fmt.Errorf(`"time" must be a number that fits in 64 bits, or a date such as 2006-01-02T15:04:05.123Z, not %.50s`, raw)
		}
		b.clock.underTimeKey = b.clock.underTimeKey || isLockEvent(e)
	} else {
		bestScore := 0
		for _, other := range b.otherTimes {
			r, ok := parseTime(other.value)
			score := 1
			if r.isAbsolute() {
				score += 2
			}
			if !other.onlyDate {
				score++
			}
			if ok && score > bestScore && (!other.onlyDate || r.form != number || r.isAbsolute()) {
				best, bestScore = r, score
			}
		}
	}
	b.clock.note(e, best, placeOf(e))
	return nil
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
