package historyfile

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/history"
)

// noTime is the time of an event that has none, until the whole history has been read.
const noTime = math.MinInt64

// A reading is a time as a file gives it. The unit of a number is known only once all of them have been read.
type reading struct {
	whole      int64
	billionths int32
	form       timeForm
}

// timeForm is how a time is written.
type timeForm uint8

const (
	absent    timeForm = iota
	timeOfDay          // no date
	localDate          // no zone, so it is taken for UTC
	number
	zonedDate
	timeForms
)

const timeUnit = `(unix)?(s|secs?|seconds|ms|millis|us|micros|ns|nanos?)?$`

// These match, as [bare] leaves them, the keys under which loggers put the time. The second kind may also have a duration, so only a
// date counts there.
var (
	timestampKey = regexp.MustCompile(`^(ts|timestamp)` + timeUnit)
	dateKey      = regexp.MustCompile(`^(t|at|when|(event|log|date|asc)?time|date|created|instant|epoch)` + timeUnit)
)

// parseTime reads a number, a date, or an object with seconds and nanoseconds.
func parseTime(raw []byte) (reading, bool) {
	if n, ok := parseDigits(raw); ok {
		return reading{whole: n, form: number}, true
	} else if raw[0] == '{' {
		return parseInstant(raw)
	}
	text := bytes.Trim(raw, `"`)
	if r, ok := parsePlainDecimal(text); ok {
		return r, true
	}
	if bytes.IndexByte(text, ':') >= 0 {
		return parseDate(strings.ReplaceAll(string(text), `\/`, "/"))
	}
	return parseDecimal(string(text))
}

// parseDigits reads the usual time faster than strconv does.
func parseDigits(text []byte) (int64, bool) {
	const mostDigits = 19 // so that n cannot overflow
	var n uint64
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = 10*n + uint64(c)
	}
	return int64(n), len(text) <= mostDigits && n <= math.MaxInt64
}

// parsePlainDecimal is parseDecimal for the usual seconds with a fraction, and allocates nothing.
func parsePlainDecimal(text []byte) (reading, bool) {
	const places = 9
	point := afterDigits(text, 0)
	if point == 0 || point == len(text) || text[point] != '.' || len(text)-point-1 > places {
		return reading{}, false
	}
	whole, wholeOK := parseDigits(text[:point])
	fraction, fractionOK := parseDigits(text[point+1:])
	for range places - (len(text) - point - 1) {
		fraction *= 10
	}
	return reading{whole, int32(fraction), number}, wholeOK && fractionOK
}

// parseDecimal moves the point itself, since a float64 cannot tell apart the nanoseconds of a date.
func parseDecimal(text string) (reading, bool) {
	text, negative := strings.CutPrefix(text, "-")
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	shift, err := strconv.Atoi(cmp.Or(exponent, "0"))
	if err != nil || whole == "" || strings.Trim(whole+fraction, "0123456789") != "" || shift < -30 || shift > 30 {
		return reading{}, false
	}
	digits := strings.Repeat("0", max(-shift, 0)) + whole + fraction + strings.Repeat("0", max(shift, 0)+9)
	point := len(whole) + max(shift, 0)
	n, err := strconv.ParseInt(digits[:point], 10, 64)
	billionths, _ := strconv.ParseInt(digits[point:point+9], 10, 32)
	if negative {
		n, billionths = -n, -billionths
	}
	return reading{n, int32(billionths), number}, err == nil
}

func isInstant(object []byte) bool {
	_, ok := parseInstant(object)
	return ok
}

// parseInstant reads the objects that log4j2 and Protocol Buffers make of a time.
func parseInstant(object []byte) (reading, bool) {
	if !bytes.Contains(object, []byte("econd")) { // spares most objects a decoder
		return reading{}, false
	}
	var seconds, nanoseconds int64
	for name, value := range children(object) {
		n, ok := wholeNumber(bytes.Trim(value, `"`))
		switch string(name) {
		case `"epochSecond"`, `"seconds"`:
			seconds = n
		case `"nanoOfSecond"`, `"nanos"`:
			nanoseconds = n
		default:
			ok = false
		}
		if !ok {
			return reading{}, false
		}
	}
	r, ok := dateReading(time.Unix(seconds, nanoseconds), zonedDate)
	return r, ok && seconds != 0
}

// parseDate reads RFC 3339 and its common variants. Go takes a fraction after a point or a comma in any layout.
func parseDate(text string) (reading, bool) {
	const date, minutes = len("2006-01-02"), len("2006-01-02T15:04")
	// A layout that does not fit is slow to fail, so each is tried only where it may.
	if strings.IndexByte(text, ':') <= len("15") {
		t, err := time.Parse(time.DateOnly+time.TimeOnly, "1970-01-01"+text)
		r, ok := dateReading(t, timeOfDay)
		return r, ok && err == nil
	}
	if len(text) < minutes {
		return reading{}, false
	}
	if text[date] == 'T' && strings.ContainsAny(text[minutes:], "Z+-") {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return dateReading(t, zonedDate)
		}
	}
	rest := strings.ToUpper(text[minutes:])
	if !strings.HasPrefix(rest, ":") { // Java leaves out seconds that are zero
		rest = ":00" + rest
	}
	zone := strings.TrimLeft(rest, ":.,0123456789")
	text = strings.ReplaceAll(text[:date], "/", "-") + "T" + text[date+1:minutes] + rest[:len(rest)-len(zone)]
	// Go and Java add the zone's name after its offset.
	zone, _, _ = strings.Cut(strings.TrimSpace(zone), " ")
	zone, _, _ = strings.Cut(zone, "[")
	form := zonedDate
	switch zone {
	case "":
		zone, form = "Z", localDate
	case "UTC", "GMT":
		zone = "Z"
	}
	if zone = strings.Replace(zone, ":", "", 1); len(zone) == len("+01") {
		zone += ":00"
	} else if len(zone) == len("+0100") {
		zone = zone[:len("+01")] + ":" + zone[len("+01"):]
	}
	t, err := time.Parse(time.RFC3339, text+zone)
	r, ok := dateReading(t, form)
	return r, ok && err == nil
}

func dateReading(t time.Time, form timeForm) (reading, bool) {
	return reading{whole: t.UnixNano(), form: form}, t.Year() >= 1970 && t.Year() < 2262
}

// epochUnit returns the unit in which n is a date from 2001 to 2096, or zero. No number is such a date in two units.
func epochUnit(n int64) time.Duration {
	for unit := time.Nanosecond; unit <= time.Second; unit *= 1000 {
		if n >= int64(1e18/unit) && n < int64(4e18/unit) {
			return unit
		}
	}
	return 0
}

// isAbsolute reports whether r is the same moment on every host.
func (r reading) isAbsolute() bool {
	return r.form == zonedDate || r.form == number && epochUnit(r.whole) != 0
}

func isDate(raw []byte) bool {
	r, ok := parseTime(raw)
	return ok && (r.form != number || r.isAbsolute())
}

// clock gathers what the times of a history have in common.
type clock struct {
	// first has the first lock event with each form of time.
	first [timeForms]place
	// underTimeKey is set once a lock event has its time under "time" itself.
	underTimeKey bool
	// inNanoseconds is set for files whose unit is known: Jepsen's, and those that package history writes.
	inNanoseconds bool
	// These are by event. billionths stops at the last time with a fraction.
	forms      []timeForm
	billionths []int32
}

// note gives e its time for now, in the file's own unit.
func (c *clock) note(e *history.Event, r reading, at place) {
	if e.Time = time.Duration(r.whole); r.form == absent {
		e.Time = noTime
	}
	if r.billionths != 0 {
		c.billionths = append(append(c.billionths, make([]int32, len(c.forms)-len(c.billionths))...), r.billionths)
	}
	c.forms = append(c.forms, r.form)
	if c.first[r.form].line == 0 && isLockEvent(e) {
		c.first[r.form] = at
	}
}

func isLockEvent(e *history.Event) bool { return e.F.AffectsHolds() && e.Judged() }

// timed returns a lock event that has a time, if there is one.
func (c *clock) timed() place { return cmp.Or(c.first[absent+1:]...) }

// span is the least and the greatest of some times.
type span struct {
	from, to time.Duration
	any      bool
}

func (s *span) add(t time.Duration) {
	if !s.any {
		*s = span{t, t, true}
	}
	s.from, s.to = min(s.from, t), max(s.to, t)
}

// toNanoseconds settles the unit of each number, and reports whether all the times are dates.
//
// Numbers are dates if each lock event's is one, in whatever unit, and all fall within a year. A count of nanoseconds since the start
// of a test does not. Otherwise they share one unit: seconds if any has a fraction, and else nanoseconds.
func (c *clock) toNanoseconds(events []history.Event) (dated bool) {
	const year = 366 * 24 * time.Hour
	var dates span
	var largest time.Duration
	dated = true
	for i := range events {
		e := &events[i]
		if c.forms[i] == number {
			largest = max(largest, e.Time.Abs())
			if isLockEvent(e) {
				unit := epochUnit(int64(e.Time))
				dated = dated && (unit == time.Nanosecond || unit != 0 && !c.inNanoseconds)
				dates.add(e.Time * unit)
			}
		}
	}
	dated = dated && dates.to-dates.from < year
	common := time.Nanosecond
	for c.billionths != nil && common < time.Second && largest < math.MaxInt64/1000/common-1 {
		common *= 1000
	}
	var latest time.Duration
	for i := range events {
		e := &events[i]
		switch c.forms[i] {
		case absent:
			e.Time = latest
		case number:
			unit := common
			if dated {
				unit = cmp.Or(epochUnit(int64(e.Time)), common)
			}
			if e.Time *= unit; i < len(c.billionths) {
				e.Time += time.Duration(c.billionths[i]) * unit / 1e9
			}
		default:
		}
		latest = e.Time
	}
	return dated
}

// checkZones refuses times whose order depends on a zone or a day that they do not give.
func (b *builder) checkZones() error {
	const zoneStep = 15 * time.Minute // every zone's offset is a multiple of it
	c := &b.clock
	var spans [timeForms]span
	for i := 0; i < len(b.events) && cmp.Or(c.first[timeOfDay], c.first[localDate]).line != 0; i++ {
		if e := &b.events[i]; isLockEvent(e) {
			spans[min(c.forms[i], number)].add(e.Time)
		}
	}
	days, local, others := spans[timeOfDay], spans[localDate], spans[number]
	switch other := cmp.Or(c.first[zonedDate], c.first[number]); {
	case days.any && (local.any || others.any):
		return b.errorAt(c.first[timeOfDay], fmt.Errorf("this time has no date, unlike that of %s; log the date too", b.locate(cmp.Or(other, c.first[localDate]))))
	case days.to-days.from > 11*time.Hour: // a twelve-hour clock starts again sooner
		return b.errorAt(c.first[timeOfDay], errPastMidnight)
	case local.any && others.any && (local.from-others.from).Abs() > zoneStep/2:
		// Logs that start together when read as UTC are in UTC.
		return b.errorAt(c.first[localDate], fmt.Errorf("this time has no zone, so it cannot be compared with that of %s; log the zone too", b.locate(other)))
	}
	return nil
}
