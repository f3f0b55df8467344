package historyfile

import "unicode/utf8"

// Nearly every line of a long history is one object with plain names and numbers in it. Such a line is split here, at several
// times the speed of the general decoder, which gets every other line and so has the last word on what is valid.

// flatObject appends the members of the JSON object that starts text, and returns its length. That is 0 unless the
// object is whole and valid, and has only ASCII strings with no escapes, numbers with no exponents, true, false and null.
func flatObject(members []member, text []byte) (_ []member, length int) {
	for at, separator := 0, byte('{'); at < len(text) && text[at] == separator; separator = ',' {
		start := afterBlanks(text, at+1)
		end := afterPlainString(text, start)
		if at = afterBlanks(text, end); end == start || at == len(text) || text[at] != ':' {
			break
		}
		name := text[start:end]
		start = afterBlanks(text, at+1)
		if end = afterPlainString(text, start); end == start {
			end = afterPlainWord(text, start)
		}
		if at = afterBlanks(text, end); end == start || at == len(text) {
			break
		}
		if members = append(members, member{name: name, value: text[start:end]}); text[at] == '}' {
			return members, at + 1
		}
	}
	return members, 0
}

// Each of these returns the index after what it names, or at itself if that is not there.

func afterBlanks(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' {
		at++
	}
	return at
}

func afterDigits(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

var isPlain = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

func afterPlainString(text []byte, at int) int {
	if at == len(text) || text[at] != '"' {
		return at
	}
	end := at + 1
	for end < len(text) && isPlain[text[end]] {
		end++
	}
	if end == len(text) || text[end] != '"' {
		return at
	}
	return end + 1
}

func afterPlainWord(text []byte, at int) int {
	first := at
	if at < len(text) && text[at] == '-' {
		first++
	}
	if end := afterDigits(text, first); end == first+1 || end > first && text[first] != '0' {
		if end < len(text) && text[end] == '.' && afterDigits(text, end+1) > end+1 {
			return afterDigits(text, end+1)
		}
		return end
	}
	for _, word := range [...]string{"null", "true", "false"} {
		if end := at + len(word); end <= len(text) && string(text[at:end]) == word {
			return end
		}
	}
	return at
}
