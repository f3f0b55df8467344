package historyfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// These match a name as [bare] leaves it.
var (
	acquireVerb = regexp.MustCompile(`^(try|re)?((r|w|read|write|get|take|obtain)?lock(ed|acquired?)?|acquired?(read|write)?(lock)?)` + verbEnding)
	releaseVerb = regexp.MustCompile(`^(try)?((r|w|read|write)?unlock(ed)?|lockreleased?|released?(read|write)?(lock)?)` + verbEnding)
	resultKey   = regexp.MustCompile(`^(val(ue)?|res(ult)?|ret(urn(ed|s)?)?(val(ue)?)?|outcome|status)$`)
	successKey  = regexp.MustCompile(`^(is|was|has|lock)?(ok|success(ful)?|succeeded|acquired|locked|granted|obtained|got(it|lock)?)$`)
	failureKey  = regexp.MustCompile(`^(is|was|has)?(failed|timedout)$`)
)

const verbEnding = `(read|write|shared|exclusive|interruptibly|context|async|(with)?timeout)?$`

var punctuation = strings.NewReplacer("_", "", "-", "", ".", "", " ", "", "@", "", "!", "", "?", "")

// bare drops a name's letter case and punctuation.
func bare(name string) string { return punctuation.Replace(strings.ToLower(name)) }

// failureValues lists the values by which a key says that a call failed. A result of 0 may well be a success.
func failureValues(key string) []string {
	switch key = bare(key); {
	case resultKey.MatchString(key):
		return []string{"false", "fail", "failed", "failure", "timeout"}
	case successKey.MatchString(key):
		return []string{"false", "no", "0"}
	case failureKey.MatchString(key):
		return []string{"true", "yes", "1"}
	}
	return nil
}

// wholeNumber reads an integer, also if it is written as 12.0 or 1.2e1.
func wholeNumber(digits []byte) (int64, bool) {
	if n, ok := parseDigits(digits); ok && len(digits) > 0 {
		return n, true
	}
	if n, err := strconv.ParseInt(strings.TrimSuffix(string(digits), ".0"), 10, 64); err == nil {
		return n, true // exact, where a float would round
	}
	x, err := strconv.ParseFloat(string(digits), 64)
	return int64(x), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<63
}
