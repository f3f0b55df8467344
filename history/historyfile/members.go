package historyfile

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/goccy/go-json/jsontext"
)

// stamp matches a time at the head of a line of text, with or without its date.
var stamp = regexp.MustCompile(`(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\b)\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d(?::?\d\d)?\b| UTC| GMT)?`)

// stampName is the key of a time that has none.
var stampName = []byte(`"timestamp"`)

// member is a key in quotes and its value, both in JSON, and how deep in its line it was found.
type member struct {
	name, value []byte
	depth       int
}

// memberFinder gathers the members from all over a line. It reuses its memory for the next.
type memberFinder struct {
	found  []member
	quoted []byte
	// head is the start of the last line that was searched for a time, with 0 for each digit, and stampAt is where that had one.
	head    []byte
	stampAt []int
}

// findStamp finds the time in the head of a line. One digit is as good as another to the pattern, so most lines need no search.
func (f *memberFinder) findStamp(head []byte) []byte {
	same := len(head) == len(f.head)
	f.head = slices.Grow(f.head[:0], len(head))[:len(head)]
	for i, c := range head {
		if c-'0' <= 9 {
			c = '0'
		}
		same, f.head[i] = same && f.head[i] == c, c
	}
	if !same {
		f.stampAt = stamp.FindIndex(head)
	}
	if f.stampAt == nil {
		return nil
	}
	return head[f.stampAt[0]:f.stampAt[1]]
}

// take returns the members, which last until the next is added.
func (f *memberFinder) take() []member {
	found := f.found
	f.found, f.quoted = f.found[:0], f.quoted[:0]
	return found
}

func (f *memberFinder) quote(text []byte) []byte {
	start := len(f.quoted)
	f.quoted, _ = jsontext.AppendQuote(f.quoted, text) // bytes that are not UTF-8 become U+FFFD
	return f.quoted[start:]
}

// add flattens the objects in m, and a message that has an event in it.
func (f *memberFinder) add(m member) {
	const deepest = 8
	switch kind := m.value[0]; {
	case m.depth > deepest:
	case kind == '{' && (m.name == nil || !isInstant(m.value)), bytes.HasPrefix(m.value, []byte("[{")):
		for name, value := range children(m.value) {
			f.add(member{name, value, m.depth + 1})
		}
	case kind == '"' && (bytes.IndexByte(m.value, '=') >= 0 || bytes.IndexByte(m.value, '{') >= 0) && mentionsEvent(m.value):
		text, _ := jsontext.AppendUnquote(nil, m.value) // it has been parsed already
		f.addText(text, m.depth+1)
	case m.name != nil:
		f.found = append(f.found, m)
	}
}

// addText finds a line's time, its key=value pairs and its JSON objects. It finds nothing if an object or a quote is left open.
func (f *memberFinder) addText(text []byte, depth int) {
	before := len(f.found)
	if at := f.findStamp(text[:max(bytes.IndexAny(text, "={"), 0)]); at != nil {
		f.found = append(f.found, member{stampName, f.quote(at), depth})
	}
	for start, i := 0, 0; i < len(text); i++ {
		m, length, ok := member{depth: depth}, 0, true
		switch c := text[i]; {
		case c == '{' && startsJSON(text[i:]):
			m.value, ok = firstValue(text[i:])
			length = len(m.value) - 1
		case c == '=' && start < i && !bytes.HasPrefix(text[i+1:], []byte(`{"`)):
			m.value, length, ok = pairValue(text[i+1:])
			m = member{f.quote(text[start:i]), f.quote(m.value), depth + 1}
		case isWordByte(c):
			continue
		}
		if !ok {
			f.found = f.found[:before]
			return
		} else if m.value != nil {
			f.add(m)
		}
		i += length
		start = i + 1
	}
}

// pairValue returns the value that starts text, without quotes, and its length there.
func pairValue(text []byte) (value []byte, length int, ok bool) {
	switch {
	case bytes.HasPrefix(text, []byte(`"`)):
		quoted, err := strconv.QuotedPrefix(string(text))
		unquoted, _ := strconv.Unquote(quoted)
		return []byte(unquoted), len(quoted), err == nil
	case bytes.HasPrefix(text, []byte(`'`)):
		value, _, ok = bytes.Cut(text[1:], []byte(`'`))
		return value, len(value) + len(`''`), ok
	}
	for length < len(text) && isWordByte(text[length]) {
		length++
	}
	isWord := true
	for ; length < len(text) && !isSpace(text[length]); length++ {
		isWord = false
	}
	// Java prints a map as {a=1, b=2}, but a bracket that the value itself opens belongs to it.
	if value = text[:length]; !isWord {
		if value = bytes.TrimRight(value, ",;"); !bytes.ContainsAny(value, "[{(") {
			value = bytes.TrimRight(value, "]})")
		}
	}
	if string(value) == "null" || string(value) == "<nil>" || string(value) == "None" {
		value = nil
	}
	return value, length, true
}

// valueDecoder reads JSON that is already in memory. A log may need several for each line, so they are reused.
type valueDecoder struct {
	jsontext.Decoder
	text   []byte
	buffer bytes.Buffer
}

var valueDecoders = sync.Pool{New: func() any { return &valueDecoder{} }}

func decoderOf(text []byte) *valueDecoder {
	d := valueDecoders.Get().(*valueDecoder)
	d.text, d.buffer = text, *bytes.NewBuffer(text)
	d.Reset(&d.buffer, allowRepeats)
	return d
}

// next returns a value as a slice of the text, or nothing. The decoder's own slice lasts only until its next call.
func (d *valueDecoder) next() []byte {
	if kind := d.PeekKind(); kind == '}' || kind == ']' {
		return nil
	}
	value, _ := d.ReadValue()
	return d.text[int(d.InputOffset())-len(value) : d.InputOffset()]
}

func firstValue(text []byte) (value []byte, ok bool) {
	d := decoderOf(text)
	defer valueDecoders.Put(d)
	value = d.next()
	return value, len(value) > 0
}

// children yields the members of a well-formed object, with their names in quotes, or the items of an array, with no names.
func children(parent []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		d := decoderOf(parent)
		defer valueDecoders.Put(d)
		for _, err := d.ReadToken(); err == nil; {
			var name []byte
			if parent[0] == '{' {
				name = d.next()
			}
			if value := d.next(); len(value) == 0 || !yield(name, value) {
				return
			}
		}
	}
}
