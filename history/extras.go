package history

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/history/internal/vocabulary"
)

// strayTokens judges fencing again, with the tokens that are on an invoke or under another key.
func (a *auditor) strayTokens() string {
	keys := a.keysLike(vocabulary.IsTokenKey)
	v, _ := a.fencingBy(func(ok int32) (int64, bool) {
		if e := &a.events[ok]; e.HasToken {
			return e.Token, true
		}
		invoke := a.links[ok].invoke
		for _, key := range keys {
			if token, found := vocabulary.WholeNumber([]byte(a.callMember(ok, key))); found {
				return token, true
			}
		}
		return a.events[invoke].Token, a.events[invoke].HasToken
	})
	if v == nil || a.events[v.Events[0]].HasToken && a.events[v.Events[1]].HasToken {
		return ""
	}
	return fmt.Sprintf(`%s (%s), but a token is judged only as "token" on an acquire's ok; put it there`,
		v.Summary, a.lines(int32(v.Events[0]), int32(v.Events[1])))
}

// strayTimes finds a time under another key that contradicts the order of the lines.
func (a *auditor) strayTimes() string {
	for _, key := range a.keysLike(vocabulary.IsTimeKey) {
		before, latest := int32(none), 0.0
		for i := range int32(len(a.events)) {
			if e := &a.events[i]; !e.Judged() || e.F.IsCall() && (e.F == Acquire) == (e.Type == Invoke) {
				continue // it neither starts nor ends a hold
			}
			now, ok := moment(a.member(i, key))
			if ok && before != none && now < latest {
				return fmt.Sprintf(`%q goes backwards (%s), but only "time" orders events; write it as "time", in whole nanoseconds`, key, a.lines(before, i))
			} else if ok {
				before, latest = i, now
			}
		}
	}
	return ""
}

// moment turns a number or a date into something that rises with it.
func moment(text string) (float64, bool) {
	if x, err := strconv.ParseFloat(text, 64); err == nil {
		return x, true
	}
	for _, format := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.TimeOnly} {
		if t, err := time.Parse(format, strings.Replace(text, " ", "T", 1)); err == nil {
			return float64(t.UnixMicro()), true
		}
	}
	return 0, false
}

var falseMember = regexp.MustCompile(`"[^"]{1,40}":(?i:false|"false")`)

// doubtfulSuccess finds an acquire in the violation that is logged as "ok" but has an error or a false value, and so may have
// failed.
func (a *auditor) doubtfulSuccess(v *Violation) string {
	for _, i := range v.Events {
		e := &a.events[i]
		sign := falseMember.FindString(e.Extra)
		if e.Error != "" {
			sign = `an "error"`
		}
		if sign != "" {
			return fmt.Sprintf(`%s is an acquire's ok with %s; %s`, locate(a.events, i), sign, vocabulary.LogAsFail)
		}
	}
	return ""
}

func (a *auditor) keysLike(matches func(key string) bool) []string {
	return slices.DeleteFunc(slices.Clone(a.ExtraKeys), func(key string) bool { return !matches(key) })
}

// callMember returns the value of an extra key on a completion, or else on its invoke.
func (a *auditor) callMember(completion int32, key string) string {
	return cmp.Or(a.member(completion, key), a.member(a.links[completion].invoke, key))
}

func (a *auditor) member(event int32, key string) string { return a.Member(a.events[event].Extra, key) }
