// Package prose has what every report needs to put users' words and counts into text.
package prose

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out the characters that a terminal would obey, or XML would refuse.
func Printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Noncharacter_Code_Point) {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// Number writes n with commas between its thousands.
func Number[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count gives "1 run" or "10,000 runs".
func Count[N int | int64](n N, noun string) string { return CountAs(n, noun, noun+"s") }

// CountAs is Count for a noun with another plural.
func CountAs[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Number(n) + " " + many
}

// JSON is the object as the --json flag prints it.
func JSON(object any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(object)
	return text.String(), err
}
