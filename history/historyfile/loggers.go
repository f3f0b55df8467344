package historyfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zksim/zksim/history"
)

// A logging library puts an event inside a line of its own making, among lines that are no events. This file makes an event of
// such a line, and decides which lines are safe to skip.

var errUnreadable = errors.New(`this line looks like a lock event, but is damaged or in an unknown form; ` +
	`an event has "process", "type" and "f", as JSON or as key=value`)

var colour = regexp.MustCompile(`\x1b\[[\d;]*m`)

// addText reads a line that does not start as JSON.
func (b *builder) addText(text []byte, line int) error {
	if bytes.IndexByte(text, '\x1b') >= 0 {
		text = colour.ReplaceAll(text, nil)
	}
	switch {
	case !mentionsEvent(text) && !isFragment(text):
		return b.skip(line)
	case !utf8.Valid(text): // two names could become one
		return errors.New("this line is not valid UTF-8")
	}
	defer b.clear()
	b.finder.addText(text, 0)
	return b.addMembers(b.finder.take(), line)
}

// unwrap reads an object whose own members make no event, though those inside them may.
func (b *builder) unwrap(line int) error {
	object := append(b.textLine[:0], b.extra...)
	for f, value := range b.values {
		if len(value) > 0 {
			object = append(append(appendString(append(object, ','), fieldNames[f]), ':'), value...)
		}
	}
	if b.textLine = object; !mentionsEvent(object) {
		return b.skip(line)
	}
	object[0] = '{'
	b.clear()
	b.finder.add(member{value: append(object, '}')})
	return b.addMembers(b.finder.take(), line)
}

// addMembers makes an event of the members found all over a line. Those beside "f" are the event's own, and the rest, such as the
// logger's time or process id, count only where it has none.
func (b *builder) addMembers(members []member, line int) error {
	level := -1
	for _, m := range members {
		if k := b.key(m.name); k.field == fieldF || k.field == fieldType && level < 0 {
			level = m.depth
		}
	}
	if level < 0 {
		return errUnreadable
	}
	distance := func(m member) uint { return uint(level - m.depth) } // what is deeper than the event comes last
	slices.SortStableFunc(members, func(x, y member) int { return cmp.Compare(distance(x), distance(y)) })
	var foundAt [fieldCount + 1]int // each field's depth, plus one
	for _, m := range members {
		k := b.key(m.name)
		f := k.field
		if k.role == roleTimestamp || k.role == roleDate && m.depth <= level && isDate(m.value) {
			f = fieldTime
		} else if k.role == roleDate {
			continue
		}
		if f == fieldCount || foundAt[f] == 0 || foundAt[f] == m.depth+1 {
			foundAt[f] = m.depth + 1
			b.set(k, m.value)
		}
	}
	return b.addEvent(line)
}

// isWordByte keeps a Java method's name, as in a stack trace, in one word with its class.
func isWordByte(c byte) bool { return wordBytes[c] }

var wordBytes = func() (in [256]bool) {
	for c := range in {
		in[c] = 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.ContainsRune("_.-@/", rune(c)) || c >= utf8.RuneSelf
	}
	return in
}()

// mentionsEvent reports whether text has the words of an event, in whatever syntax. Such a line is never skipped.
func mentionsEvent(text []byte) bool {
	// named is set by a known f that is a value of its own, and not a word in a sentence.
	var named, outcome, typed, hasType, hasF, hasProcess bool
	var previous string
	var previousText []byte
	var afterCall, afterOutcome bool
	for start, end := 0, 0; start < len(text); start = end + 1 {
		for end = start; end < len(text) && isWordByte(text[end]); {
			end++
		}
		if end == start {
			continue
		}
		word := eventWord(text[start:end])
		isFunc, isCall, isOutcome := history.Func(word).AffectsHolds(), history.Func(word).IsCall(), word == "invoke" || word == "ok" || word == "fail"
		if (isFunc || word == string(history.Violated)) && previous == "f" || isCall && afterOutcome || isOutcome && afterCall {
			return true
		}
		named = named || isFunc && isWholeValue(text, start, end) && !contextKey.Match(previousText)
		outcome, typed = outcome || isOutcome, typed || previous == "type" && (isOutcome || word == "info")
		hasType, hasF, hasProcess = hasType || word == "type", hasF || word == "f", hasProcess || word == "process"
		previous, previousText, afterCall, afterOutcome = word, text[start:end], isCall, isOutcome
	}
	return named && (outcome || typed || hasProcess) || typed && (hasF || outcome && hasProcess) || hasType && hasF && hasProcess
}

// contextKey matches a key under which any line may have a word such as "acquire" or "release".
var contextKey = regexp.MustCompile(`(?i)^(func(tion)?_?(name)?|method_?(name)?|mode|env|build|profile)$`)

// isWholeValue reports whether the word from start to end is neither a key nor part of a sentence.
func isWholeValue(text []byte, start, end int) bool {
	if rest := bytes.TrimLeft(text[end:], `\"' `); start == 0 || len(rest) > 0 && (rest[0] == '=' || rest[0] == ':' && text[end] != ' ') {
		return false
	}
	before := text[start-1]
	return before != ' ' && (end == len(text) || text[end] != ' ' || before == '=' || before == ':')
}

var eventWords = slices.Concat([]string{"f", "type", "process"}, typeNames, funcNames)

// eventWord returns word in lower case if events use it, and else "".
func eventWord(word []byte) string {
	for _, known := range eventWords {
		if len(word) == len(known) && word[0]|0x20 == known[0] && strings.EqualFold(string(word), known) {
			return known
		}
	}
	return ""
}

// isFragment reports whether text has a JSON object that has lost its start, or one with a key of ours that has lost its end.
func isFragment(text []byte) bool {
	if !bytes.Contains(text, []byte(`":`)) {
		return false
	}
	open := openBraces(text)
	return open < 0 || open > 0 && (bytes.Contains(text, []byte(`"process":`)) || bytes.Contains(text, []byte(`"f":`)))
}

// isOtherMessage reports whether a line that is not valid JSON is still whole, and no event. Programs that fill in a template leave
// quotes unescaped, and Python writes NaN.
func isOtherMessage(line []byte) bool {
	line = bytes.TrimSpace(line)
	return bytes.HasPrefix(line, []byte("{")) && bytes.HasSuffix(line, []byte("}")) && openBraces(line) == 0 &&
		bytes.IndexByte(line, 0) < 0 && !mentionsEvent(line) && !bytes.Contains(line, []byte(`"f":`))
}

func openBraces(text []byte) int {
	return bytes.Count(text, []byte("{")) - bytes.Count(text, []byte("}"))
}

func (b *builder) skip(line int) error {
	if b.source.Skipped == maxSkipped {
		return fmt.Errorf("a history may have at most %d lines that are no events", maxSkipped)
	}
	if b.source.Skipped++; b.source.Skipped == 1 {
		b.firstSkipped = b.here(line)
	}
	return nil
}
