// Package fuzztest damages saved files for fuzz targets. Changed bytes seldom leave
// a file that reads. A changed value mostly does, and so reaches the code behind the reader.
package fuzztest

import (
	"regexp"
	"strconv"
)

var (
	number = regexp.MustCompile(`-?\d+`)
	member = regexp.MustCompile(`"\w+": ?("[^"\\]*"|[\w.-]+)`)
)

// Edit changes one value of a JSON text, at a place that nth picks. If nth is even, it writes value in place of a number.
// Otherwise it copies another member of an object, which value picks, over one.
func Edit(text string, nth uint16, value int64) string {
	pattern := [...]*regexp.Regexp{number, member}[nth%2]
	places := pattern.FindAllStringIndex(text, -1)
	if len(places) == 0 {
		return text
	}
	at, replacement := places[int(nth/2)%len(places)], strconv.FormatInt(value, 10)
	if pattern == member {
		from := places[uint64(value)%uint64(len(places))]
		replacement = text[from[0]:from[1]]
	}
	return text[:at[0]] + replacement + text[at[1]:]
}
