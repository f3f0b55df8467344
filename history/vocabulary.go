package history

import (
	"regexp"
	"strings"
)

// These are other loggers' words for things that bear on a verdict. They match a name as [bare] leaves it.
var (
	acquireVerb = regexp.MustCompile(`^(try|re)?((r|w|read|write|get|take|obtain)?lock(ed|acquired?)?|acquired?(read|write)?(lock)?)` + verbEnding)
	releaseVerb = regexp.MustCompile(`^(try)?((r|w|read|write)?unlock(ed)?|lockreleased?|released?(read|write)?(lock)?)` + verbEnding)
	timeKey     = regexp.MustCompile(`^((event|log|wall|unix|epoch|nano|date|asc)?time(stamp)?|ts|date|created(at)?)(unix|epoch)?(utc|iso|[num]?s|sec(ond)?s?|(nano|micro|milli)s?)?$`)
	tokenKey    = regexp.MustCompile(`^(fence|fencing|(fence|fencing|lock)token)$`)
	hostKey     = regexp.MustCompile(`^(host|hostname|pod|pid)$`)
	resultKey   = regexp.MustCompile(`^(val(ue)?|res(ult)?|ret(urn(ed|s)?)?(val(ue)?)?|outcome|status)$`)
	successKey  = regexp.MustCompile(`^(is|was|has|lock)?(ok|success(ful)?|succeeded|acquired|locked|granted|obtained|got(it|lock)?)$`)
	failureKey  = regexp.MustCompile(`^(is|was|has)?(failed|timedout)$`)
)

const verbEnding = `(read|write|shared|exclusive|interruptibly|context|async|(with)?timeout)?$`

var punctuation = strings.NewReplacer("_", "", "-", "", ".", "", " ", "", "@", "", "!", "", "?", "")

// bare drops a name's letter case and punctuation.
func bare(name string) string { return punctuation.Replace(strings.ToLower(name)) }

// callMeant returns the call that a foreign verb plainly stands for, or "".
func callMeant(verb string) Func {
	switch verb = bare(verb); {
	case acquireVerb.MatchString(verb):
		return Acquire
	case releaseVerb.MatchString(verb):
		return Release
	}
	return ""
}

const logAsFail = `log one that did not get the lock as "fail"`

// denialsUnder lists the values by which a key says that a call failed. A result of 0 may well be a success.
func denialsUnder(key string) []string {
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
