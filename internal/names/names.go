// Package names turns the words that people type into values, and says what
// they probably meant when a word is unknown.
package names

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/zksim/zksim/internal/xslices"
)

// Index finds word among known, in any letter case. The error calls the word a
// noun, such as "recipe", and offers the nearest known word or else all of them.
func Index(noun, word string, known []string) (int, error) {
	word = strings.TrimSpace(word)
	for i, name := range known {
		if strings.EqualFold(name, word) {
			return i, nil
		}
	}
	guesses := containing(word, known)
	if nearest, ok := Nearest(word, known); ok {
		guesses = []string{nearest}
	}
	if len(guesses) > 0 {
		return 0, fmt.Errorf(`unknown %s %.60q; did you mean "%s"?`, noun, word, strings.Join(guesses, `" or "`))
	}
	choices := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return name == "" })
	return 0, fmt.Errorf("unknown %s %.60q; choose from %s", noun, word, strings.Join(choices, ", "))
}

// Find is Index for the items that nameOf names.
func Find[T any](noun, word string, items []T, nameOf func(T) string) (*T, error) {
	i, err := Index(noun, word, xslices.Map(items, nameOf))
	if err != nil {
		return nil, err
	}
	return &items[i], nil
}

// containing finds the few names of which word is a part, as "crash" is of "crash-server".
func containing(word string, known []string) []string {
	found := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		return !strings.Contains(strings.ToLower(name), strings.ToLower(word))
	})
	if len(word) < 3 || len(found) > 4 {
		return nil
	}
	return found
}

// Parse is Index for an enumeration whose values count up from zero in the
// order of known.
func Parse[E ~uint8](into *E, noun string, word []byte, known []string) error {
	i, err := Index(noun, string(word), known)
	if err == nil {
		*into = E(i)
	}
	return err
}

// Nearest returns the known word that word is most likely a typo of.
func Nearest(word string, known []string) (nearest string, ok bool) {
	least := max(2, len(word)/3) + 1
	for _, name := range known {
		if len(word) > 2*utf8.UTFMax*len(name) { // too long to be near, and slow to measure
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		if distance < min(least, len(name)) {
			nearest, least, ok = name, distance, true
		}
	}
	return nearest, ok
}

// Normalize respells *word as it stands in known, or says that it is unknown.
func Normalize[W ~string](word *W, noun string, known []W) error {
	i, err := Index(noun, string(*word), Strings(known))
	if err == nil {
		*word = known[i]
	}
	return err
}

// Strings converts words to plain strings.
func Strings[W ~string](words []W) []string {
	return xslices.Map(words, func(word W) string { return string(word) })
}

// Split cuts text at its commas.
func Split[L ~[]W, W ~string](text string) L {
	return xslices.Map(strings.Split(text, ","), func(word string) W { return W(strings.TrimSpace(word)) })
}

// DecodeList decodes a YAML list, or one scalar of words joined by commas.
func DecodeList[L ~[]W, W ~string](into *L, unmarshal func(any) error) error {
	var joined string
	if unmarshal(&joined) == nil {
		*into = Split[L](joined)
		return nil
	}
	var words []W
	err := unmarshal(&words)
	*into = words
	return err
}

// JoinWithAnd lists words as a sentence does: "a, b and c".
func JoinWithAnd(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}

// CompareNumbered puts shorter names first, and so c2 before c10.
func CompareNumbered(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
