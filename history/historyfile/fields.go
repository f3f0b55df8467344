package historyfile

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
)

// field is a key that files give a meaning to.
type field uint8

// The fields, in the order that they are parsed.
const (
	fieldProcess field = iota
	fieldType
	fieldF
	fieldTime
	fieldLock
	fieldMode
	fieldPermits
	fieldToken
	fieldSession
	fieldError
	fieldProperty
	fieldVersion
	fieldEvents
	fieldCount
)

var fieldNames = [fieldCount]string{
	"process", "type", "f", "time", "lock", "mode", "permits", "token", "session",
	"error", "property", "version", "events",
}

// isStrict reports whether a bad value of f is an error in e. Otherwise Check never
// looks at it, and its writer may use the key for something else.
func (f field) isStrict(e *history.Event) bool {
	return f <= fieldTime || f <= fieldSession && e.Judged() || f == fieldProperty && e.F == history.Violated
}

// errNoField makes the builder keep a value as an extra key. It never reaches the user.
var errNoField = errors.New("the value has no field")

// parse sets one field of e. After an error that is not strict, the field is as it was.
func (b *builder) parse(f field, e *history.Event) (err error) {
	if f == fieldPermits || f == fieldToken {
		return b.parseInteger(f, e)
	}
	raw := b.values[f]
	if f >= fieldVersion || f == fieldError && raw[0] != '"' {
		return errNoField
	}
	if f == fieldType && usualWord(&e.Type, raw, typeNames) || f == fieldMode && usualWord(&e.Mode, raw, modeNames) {
		return nil
	}
	last := &b.last[f]
	if last.raw != string(raw) {
		found, ok := b.text(raw)
		if !ok && f == fieldF && (e.Process == history.Nemesis || !namesKnownFunc(raw)) {
			e.F = history.Func(raw) // Jepsen's composed faults and roles, as in [:storage :kill]
			return nil
		} else if !ok {
			return fmt.Errorf("%q must be a string or a number, not %.40s", fieldNames[f], raw)
		}
		*last = found
	}
	text := last.text
	switch f {
	case fieldProcess:
		e.Process = text
	case fieldType:
		err = names.Parse(&e.Type, fieldNames[f], []byte(text), typeNames)
	case fieldF:
		err = b.parseFunc(text, e)
	case fieldLock:
		e.Lock = text
	case fieldMode:
		err = names.Parse(&e.Mode, fieldNames[f], []byte(text), modeNames)
	case fieldSession:
		e.Session = text
	case fieldProperty:
		err = e.Property.UnmarshalText([]byte(text))
	default:
		e.Error = text
	}
	return err
}

// usualWord matches the usual spelling of a word, without a lookup or an allocation.
func usualWord[E ~uint8](into *E, raw []byte, known []string) bool {
	for i, word := range known {
		if raw[0] == '"' && word == string(raw[1:len(raw)-1]) {
			*into = E(i)
			return true
		}
	}
	return false
}

func (b *builder) parseInteger(f field, e *history.Event) error {
	n, err := b.integer(f)
	switch {
	case err != nil:
		return err
	case f == fieldToken:
		e.Token, e.HasToken = n, true
	case n < 0:
		return fmt.Errorf(`"permits" cannot be negative, and is %d`, n)
	default:
		e.Permits = int(min(n, math.MaxInt))
	}
	return nil
}

// integer also accepts "12", which is how some languages keep 64 bits safe, and
// 12.0 or 1.2e1, which is how others print every number.
func (b *builder) integer(f field) (int64, error) {
	raw := b.values[f]
	digits := raw
	if raw[0] == '"' {
		digits = raw[1 : len(raw)-1]
	}
	if n, ok := wholeNumber(digits); ok {
		return n, nil
	}
	return 0, fmt.Errorf("%q must be a whole number that fits in 64 bits, not %.40s", fieldNames[f], raw)
}

// text returns a JSON string or number as a name. The number 1 and "1" are the same name.
func (b *builder) text(raw []byte) (spelling, bool) {
	known := &b.texts[maphash.Bytes(b.seed, raw)%uint64(len(b.texts))]
	if known.raw == string(raw) {
		return *known, true
	}
	s := spelling{raw: string(raw)}
	switch kind := jsontext.Value(raw).Kind(); {
	case kind == '"' && !strings.Contains(s.raw, `\`):
		s.text = s.raw[1 : len(raw)-1]
	case kind == '"':
		unquoted, _ := jsontext.AppendUnquote(nil, raw) // it has been parsed already
		s.text = string(unquoted)
	case kind == '0':
		s.text = s.raw
		if n, ok := wholeNumber(raw); ok {
			s.text = strconv.FormatInt(n, 10)
		}
	default:
		return s, false
	}
	*known = s
	return s, true
}

var (
	typeNames = []string{history.Invoke.String(), history.OK.String(), history.Failed.String(), history.Info.String()}
	modeNames = []string{history.Exclusive.String(), history.Shared.String()}
)

var funcNames = []string{
	string(history.Acquire), string(history.Release), string(history.Lost), string(history.Crash), string(history.Expire), string(history.Violated),
}

// parseFunc refuses a typo or a synonym of a known f. If it were kept as an unknown event, the verdict would silently change.
func (b *builder) parseFunc(text string, e *history.Event) error {
	e.F = history.Func(text)
	if e.F.IsCall() {
		return nil
	}
	meant, ok := b.funcs[text]
	if !ok {
		meant = funcMeant(text)
		b.funcs[text] = meant
	}
	switch {
	case meant != "" && strings.EqualFold(strings.TrimSpace(text), string(meant)):
		e.F = meant
	case meant != "" && e.Process != history.Nemesis:
		return fmt.Errorf("unknown f %q; did you mean %q? If not, give it a name less like that", text, meant)
	}
	return nil
}

func namesKnownFunc(raw []byte) bool {
	return slices.ContainsFunc(strings.Split(string(raw), `"`), func(word string) bool { return funcMeant(word) != "" })
}

// funcMeant returns the known f that text is, stands for or is probably a typo of, or "".
func funcMeant(text string) history.Func {
	switch {
	case acquireVerb.MatchString(bare(text)):
		return history.Acquire
	case releaseVerb.MatchString(bare(text)):
		return history.Release
	}
	return history.Func(likelyMeant(strings.ToLower(strings.TrimSpace(text)), funcNames))
}

// fieldMeant returns the field that an unknown key is probably a typo of, or fieldCount. It looks only at those that bear on a
// verdict.
func fieldMeant(name string) field {
	for _, f := range []field{fieldProcess, fieldType, fieldTime, fieldLock, fieldMode, fieldPermits, fieldToken, fieldSession} {
		if likelyMeant(name, fieldNames[f:f+1]) != "" {
			return f
		}
	}
	return fieldCount
}

// likelyMeant returns the known word that word is, or is probably a typo of, or "".
func likelyMeant(word string, known []string) string {
	nearest, ok := names.Nearest(word, known)
	// Many ordinary words are near a short one, as "list" is to "lost" and "node" to
	// "mode", so there the letters must also be the same ones.
	if !ok || word == "lease" || len(nearest) <= 5 && !sameLetters(word, nearest) {
		return ""
	}
	return nearest
}

// sameLetters reports whether word is known with later letters swapped, doubled or left
// out, or in the past tense.
func sameLetters(word, known string) bool {
	foreign := func(r rune) bool { return !strings.ContainsRune(known, r) }
	return word == known+"ed" ||
		len(word) >= len(known)-1 && word[0] == known[0] && !strings.ContainsFunc(word, foreign)
}
