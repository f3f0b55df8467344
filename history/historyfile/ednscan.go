package historyfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
)

// ednScanner translates EDN values into JSON: keywords, symbols and characters become
// strings, lists and sets become arrays, and tags are dropped. Go's EDN library takes ten
// times as long, keeps only one of a repeated key, and has no bound on nesting.
type ednScanner struct {
	r io.Reader
	// text holds at least the current event, and at is the next byte in it.
	text  []byte
	at    int
	ended bool

	json []byte
	// lossy is set when bytes that are not UTF-8 are replaced, and tagged if the last prefix was a tag.
	lossy, tagged bool
}

type ednSyntaxError struct{ error }

func badEDN(format string, args ...any) error { return ednSyntaxError{fmt.Errorf(format, args...)} }

// The classes of bytes.
const (
	ednSpace     = 1 << iota
	ednDelimiter // ends a word
	ednSpecial   // needs checking or escaping in a JSON string
)

var ednClasses = func() (classes [256]uint8) {
	for c := range classes {
		if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			classes[c] = ednSpecial
		}
		if strings.IndexByte(" \t\r\n\f,", byte(c)) >= 0 {
			classes[c] |= ednSpace
		}
		if c <= ' ' || strings.IndexByte(`,;"\()[]{}`, byte(c)) >= 0 {
			classes[c] |= ednDelimiter
		}
	}
	return classes
}()

func closerOf(opener byte) byte { return ")]}"[strings.IndexByte("([{", opener)] }

// forget may drop the text that has been scanned.
func (s *ednScanner) forget() {
	if s.at >= bufferSize && s.at > len(s.text)-s.at {
		s.text, s.at = s.text[:copy(s.text, s.text[s.at:])], 0
	}
	s.json = s.json[:0]
}

// more reports whether there is a byte at s.at. The lineReader keeps a reader's error.
func (s *ednScanner) more() bool { return s.at < len(s.text) || s.fill() }

// startsWith reports whether prefix comes next, and reads no further than it must to tell.
func (s *ednScanner) startsWith(prefix string) bool {
	start := s.at
	for s.at-start < len(prefix) && s.more() && s.text[s.at] == prefix[s.at-start] {
		s.at++
	}
	matched := s.at - start
	s.at = start
	return matched == len(prefix)
}

func (s *ednScanner) fill() bool {
	for s.at >= len(s.text) && !s.ended {
		s.text = slices.Grow(s.text, bufferSize)
		n, err := s.r.Read(s.text[len(s.text):][:bufferSize])
		s.text, s.ended = s.text[:len(s.text)+n], err != nil
	}
	return s.at < len(s.text)
}

// skipTo stops at a byte of the class, or at the end. It returns the classes of the bytes that it passed.
func (s *ednScanner) skipTo(class uint8) (passed uint8) {
	for s.more() {
		for i, c := range s.text[s.at:] {
			if ednClasses[c]&class != 0 {
				s.at += i
				return passed
			}
			passed |= ednClasses[c]
		}
		s.at = len(s.text)
	}
	return passed
}

// skipSpace passes comments too.
func (s *ednScanner) skipSpace() (next byte, more bool) {
	for comment := false; s.more(); s.at++ {
		next = s.text[s.at]
		comment = next == ';' || comment && next != '\n' && next != '\r'
		if !comment && ednClasses[next]&ednSpace == 0 {
			return next, true
		}
	}
	return 0, false
}

// skipPrefix passes a tag, or #_ and the value that it discards, if one starts at s.at.
func (s *ednScanner) skipPrefix(depth int) (skipped bool, err error) {
	if s.text[s.at] != '#' {
		return false, nil
	}
	s.at++
	if !s.more() {
		return false, errCutOff
	}
	switch next := s.text[s.at]; {
	case next == '_':
		s.at++
		length, lossy := len(s.json), s.lossy
		err = s.value(depth + 1)
		s.json, s.lossy, s.tagged = s.json[:length], lossy, false
		return true, err
	case next == '{' || next == '"' || next == '#' || next == '\'':
		s.at--
		return false, nil
	case ednClasses[next]&ednDelimiter != 0:
		return false, badEDN("# needs a tag after it")
	default:
		s.skipTo(ednDelimiter)
		s.tagged = true
		return true, nil
	}
}

// next finds the first byte of a value, or of the end of a collection.
func (s *ednScanner) next(depth int) (byte, error) {
	if depth > maxEDNDepth {
		return 0, fmt.Errorf("values nest more than %d deep", maxEDNDepth)
	}
	for {
		next, more := s.skipSpace()
		if !more {
			return 0, errCutOff
		} else if next != '#' {
			return next, nil
		}
		if skipped, err := s.skipPrefix(depth); !skipped || err != nil {
			return next, err
		}
	}
}

// closes passes the closer, if that is next.
func (s *ednScanner) closes(closer byte, depth int) (bool, error) {
	next, err := s.next(depth)
	if err != nil || next != closer {
		return false, err
	}
	s.at++
	return true, nil
}

// value appends the next value to s.json.
func (s *ednScanner) value(depth int) error {
	next, err := s.next(depth)
	switch {
	case err != nil:
		return err
	case next == '#' && s.text[s.at+1] == '{':
		s.at += 2
		return s.collection("[]", '}', depth+1)
	case next == '{':
		s.at++
		return s.collection("{}", '}', depth+1)
	case next == '[' || next == '(':
		s.at++
		return s.collection("[]", closerOf(next), depth+1)
	case next == '#' && s.text[s.at+1] == '"': // Clojure's regular expression
		s.at++
		quoted, _, err := s.quoted()
		if err == nil {
			s.appendText(quoted[1 : len(quoted)-1])
		}
		return err
	case next == '"':
		return s.string()
	case next != '\\' && ednClasses[next]&ednDelimiter != 0:
		return badEDN("expected a value, and found %q", next)
	default:
		return s.word()
	}
}

// collection writes the rest of one between the two JSON brackets.
func (s *ednScanner) collection(brackets string, closer byte, depth int) error {
	s.json = append(s.json, brackets[0])
	for first := true; ; first = false {
		closed, err := s.closes(closer, depth)
		if closed || err != nil {
			s.json = append(s.json, brackets[1])
			return err
		}
		if !first {
			s.json = append(s.json, ',')
		}
		if brackets[0] == '{' {
			if err := s.key(depth); err != nil {
				return err
			}
			s.json = append(s.json, ':')
		}
		if err := s.value(depth); err != nil {
			return err
		}
	}
}

// key is like value, but turns a key that is not a string into one, since JSON has no other keys.
func (s *ednScanner) key(depth int) error {
	start, length := s.at, len(s.json)
	err := s.value(depth)
	if err == nil && s.json[length] != '"' {
		s.json = s.json[:length]
		s.appendText(s.text[start:s.at])
	}
	return err
}

// quoted passes a string, and returns it as written. It is plain if it is JSON as well.
func (s *ednScanner) quoted() (text []byte, plain bool, err error) {
	start := s.at
	for plain = true; ; plain = false {
		s.at++
		s.skipTo(ednSpecial)
		if !s.more() {
			return nil, false, errCutOff
		}
		switch s.text[s.at] {
		case '"':
			s.at++
			return s.text[start:s.at], plain, nil
		case '\\':
			s.at++
		}
	}
}

func (s *ednScanner) string() error {
	quoted, plain, err := s.quoted()
	if err != nil {
		return err
	}
	// The escapes are JSON's, but a control character needs none.
	start := len(s.json)
	if plain || !slices.ContainsFunc(quoted, func(c byte) bool { return c < ' ' || c == '\\' }) && utf8.Valid(quoted) {
		s.json = append(s.json, quoted...)
		return nil
	}
	for _, c := range quoted {
		if c < ' ' {
			s.json = fmt.Appendf(s.json, `\u%04x`, c)
		} else {
			s.json = append(s.json, c)
		}
	}
	var text string
	if json.Unmarshal(s.json[start:], &text) != nil {
		return badEDN("the string %.40s has an unknown escape", quoted)
	}
	s.json, s.lossy = appendString(s.json[:start], text), s.lossy || strings.ContainsRune(text, utf8.RuneError)
	return nil
}

// word takes a keyword, a symbol, a character or a number. What is a number only to
// Clojure, such as 1/2, 0x1f or ##NaN, becomes a string.
func (s *ednScanner) word() error {
	start := s.at
	first := s.text[start]
	if first == '\\' { // any character may follow, a bracket too
		s.at++
		if !s.more() {
			return errCutOff
		}
		s.at++
	}
	plain := s.skipTo(ednDelimiter)&ednSpecial == 0 && first != '\\'
	word := s.text[start:s.at]
	switch number, isNumber := ednNumber(word); {
	case isNumber:
		s.json = append(s.json, number...)
	case string(word) == "nil":
		s.json = append(s.json, "null"...)
	case string(word) == "true" || string(word) == "false":
		s.json = append(s.json, word...)
	case string(word) == ":" && s.more():
		return badEDN("a colon needs a name right after it")
	default:
		if first == ':' || first == '\\' {
			word = word[1:]
		}
		if plain {
			s.json = append(append(append(s.json, '"'), word...), '"')
		} else {
			s.appendText(word)
		}
	}
	return nil
}

func (s *ednScanner) appendText(text []byte) {
	s.json, s.lossy = appendString(s.json, string(text)), s.lossy || !utf8.Valid(text)
}

// ednNumber returns a word as a JSON number, if it is one.
func ednNumber(word []byte) ([]byte, bool) {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	if first := word[0]; !isDigit(first) && first != '+' && first != '-' {
		return nil, false
	}
	if word[0] > '0' && !slices.ContainsFunc(word, func(c byte) bool { return !isDigit(c) }) {
		return word, true
	}
	word = bytes.TrimSuffix(bytes.TrimSuffix(bytes.TrimPrefix(word, []byte("+")), []byte("N")), []byte("M"))
	return word, len(word) > 0 && (isDigit(word[0]) || word[0] == '-') && json.Valid(word)
}

// appendString appends s as JSON. Bytes that are not UTF-8 become U+FFFD.
func appendString(to []byte, s string) []byte {
	to, _ = jsontext.AppendQuote(to, s)
	return to
}
