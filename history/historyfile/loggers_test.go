package historyfile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/zksim/zksim/history"
)

// audit takes files together, as a.log, b.log and so on.
func audit(files ...string) (Judgement, error) {
	reader := NewReader()
	for i, file := range files {
		if err := reader.Add(fmt.Sprintf("%c.log", 'a'+i), strings.NewReader(file)); err != nil {
			return Judgement{}, err
		}
	}
	outline, err := reader.Outline()
	if err != nil {
		return Judgement{}, err
	}
	return outline.Audit(), nil
}

// verdict words the outcome as "pass", "fail: SUMMARY", "inconclusive: REASON" or "refused: ERROR".
func verdict(files ...string) string {
	j, err := audit(files...)
	if err != nil {
		return "refused: " + err.Error()
	}
	switch v, violation, reason := j.Verdict(""); v {
	case Fail:
		return "fail: " + violation.Summary
	case Inconclusive:
		return "inconclusive: " + reason
	default:
		return "pass"
	}
}

func expect(t *testing.T, want string, files ...string) {
	t.Helper()
	if got := verdict(files...); !strings.HasPrefix(got, want) {
		t.Errorf("%s\n got %s\nwant %s", strings.Join(files, "--\n"), got, want)
	}
}

func TestSampleLogs(t *testing.T) {
	const double = "fail: a and b both hold /a"
	for names, want := range map[string]string{
		"log4j2-bad.jsonl": double, "mixedunits-bad.jsonl": double, "rfc3339-bad.jsonl": double, "otherlines-bad.jsonl": double,
		"pa.log pb.log": double, "pb.log pa.log": double,
		"rfc3339-good.jsonl": "pass", "retired.edn": "pass", "role.edn": "pass",
		"pathkey-good.jsonl": `inconclusive: the history fails unless "path" names the lock`,
		"independent.edn":    "inconclusive: the processes never contended",
		"fence.edn":          "fail: process 1 holds the lock with token 3, after process 0 held it with token 9",
	} {
		var files []string
		for name := range strings.FieldsSeq(names) {
			text, err := os.ReadFile("testdata/" + name)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, string(text))
		}
		expect(t, want, files...)
	}
}

// entry is what a program hands its logger. One with no f is some other message.
type entry struct {
	at               time.Time
	process, kind, f string
}

func (e entry) pairs(format, separator string) string {
	if e.f == "" {
		return fmt.Sprintf(format, "note", "will acquire the lock once the health check is ok")
	}
	return strings.Join([]string{
		fmt.Sprintf(format, "process", e.process), fmt.Sprintf(format, "type", e.kind), fmt.Sprintf(format, "f", e.f), fmt.Sprintf(format, "lock", "/a"),
	}, separator)
}

func (e entry) json() string   { return e.pairs("%q:%q", ",") }
func (e entry) logfmt() string { return e.pairs("%s=%q", " ") }
func (e entry) seconds() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", e.at.Unix(), e.at.Nanosecond()), "0"), ".")
}

func (e entry) in(hours float64, layout string) string {
	return e.at.In(time.FixedZone("XST", int(hours*3600))).Format(layout)
}

func withSlog[H slog.Handler](handler func(*strings.Builder) H) func(entry) string {
	return func(e entry) string {
		var line strings.Builder
		record := slog.NewRecord(e.at.In(time.FixedZone("", -5*3600)), slog.LevelInfo, "lock event", 0)
		if e.f != "" {
			record.Add("process", e.process, "type", e.kind, "f", e.f, "lock", "/a", "error", error(nil))
		}
		_ = handler(&line).Handle(context.Background(), record)
		return strings.TrimSuffix(line.String(), "\n")
	}
}

const millis = "2006-01-02T15:04:05.000"

// loggers write an entry as the common libraries do.
var loggers = map[string]func(entry) string{
	"slog JSON": withSlog(func(w *strings.Builder) slog.Handler { return slog.NewJSONHandler(w, nil) }),
	"slog text": withSlog(func(w *strings.Builder) slog.Handler { return slog.NewTextHandler(w, nil) }),
	"slog group": withSlog(func(w *strings.Builder) slog.Handler {
		return slog.NewJSONHandler(w, nil).WithGroup("lock")
	}),
	"slog with a time of its own": func(e entry) string {
		return fmt.Sprintf(`{"time":"2027-01-02T15:00:00Z","level":"INFO","time":%d,%s}`, e.at.UnixNano(), e.json())
	},
	"zap": func(e entry) string {
		return fmt.Sprintf(`{"level":"info","ts":%s,"caller":"app/main.go:%d","msg":"m","version":"1.2",%s}`, e.seconds(), len(e.kind), e.json())
	},
	"zap console": func(e entry) string {
		return fmt.Sprintf("%s\t\x1b[34mINFO\x1b[0m\tapp/main.go:7\tm\t{%s}", e.in(1, millis+"Z0700"), e.pairs("%q: %q", ", "))
	},
	"logrus text": func(e entry) string {
		return fmt.Sprintf(`time=%q level=info msg="a \"b\" c" %s`, e.in(5.75, time.RFC3339Nano), e.logfmt())
	},
	"logrus with a time of its own": func(e entry) string {
		return fmt.Sprintf(`{%s,"fields.time":%d,"time":%q}`, e.json(), e.at.UnixMicro(), e.in(0, time.RFC3339))
	},
	"Go's time.String": func(e entry) string {
		return fmt.Sprintf(`{"time":"%s m=+0.5",%s}`, e.in(-3, "2006-01-02 15:04:05.999999999 -0700 MST"), e.json())
	},
	"log4j2 JsonLayout": func(e entry) string {
		return fmt.Sprintf(`{"instant":{"epochSecond":%d,"nanoOfSecond":%d},"thread":"main","level":"INFO","message":"m","endOfBatch":false,"contextMap":{%s}}`,
			e.at.Unix(), e.at.Nanosecond(), e.json())
	},
	"log4j2 on several lines": func(e entry) string {
		return fmt.Sprintf("{\n  \"timeMillis\" : %d,\n  \"message\" : {\n    %s\n  }\n}", e.at.UnixMilli(), e.pairs("%q : %q", ",\n    "))
	},
	"log4j2 pattern": func(e entry) string {
		return fmt.Sprintf("[INFO ] %s [main] App - m {%s}", e.in(0, "2006-01-02 15:04:05,000"), e.pairs("%s=%s", ", "))
	},
	"logback JsonEncoder": func(e entry) string {
		return fmt.Sprintf(`{"sequenceNumber":0,"timestamp":%d,"nanoseconds":%d,"context":{"name":"default","birthdate":1798890000000},"kvpList":[%s],"throwable":null}`,
			e.at.UnixMilli(), e.at.Nanosecond(), e.pairs("{%q:%q}", ","))
	},
	"logstash": func(e entry) string {
		return fmt.Sprintf(`{"@timestamp":%q,"@version":"1","message":"m",%s}`, e.in(-8, millis+"Z07:00"), e.json())
	},
	"Java's double": func(e entry) string {
		return fmt.Sprintf(`{"time":1.%09d%03dE9,%s}`, e.at.Unix()-1e9, e.at.Nanosecond()/1e6, e.json())
	},
	"Java's ZonedDateTime": func(e entry) string {
		return fmt.Sprintf(`{"time":"%s[Europe/Paris]",%s}`, strings.Replace(e.in(1, millis+"Z07:00"), ":00.000+", "+", 1), e.json())
	},
	"Python's logging": func(e entry) string {
		return fmt.Sprintf("%s - root - INFO - {%s}", e.in(0, "2006-01-02 15:04:05,000"), e.pairs("%q: %q", ", "))
	},
	"python-json-logger": func(e entry) string {
		return fmt.Sprintf(`{"asctime":%q,"created":%s,"process":1,"message":%q}`, e.in(9, "2006-01-02 15:04:05,000"), e.seconds(), "{"+e.json()+"}")
	},
	"structlog": func(e entry) string { return fmt.Sprintf("timestamp=%s %s", e.seconds(), e.pairs("%s='%s'", " ")) },
	"Docker": func(e entry) string {
		return fmt.Sprintf(`{"log":%q,"stream":"stdout","time":"2027-01-02T15:00:00Z"}`, fmt.Sprintf(`{"ts":%s,%s}`+"\n", e.seconds(), e.json()))
	},
	"docker compose": func(e entry) string { return fmt.Sprintf(`web-1  | {"time":%d,%s}`, e.at.UnixMilli(), e.json()) },
}

var midday = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// hostLog is one hold, between two other messages. The times are those of its four events, in milliseconds.
func hostLog(logger func(entry) string, process string, times ...int) string {
	log := logger(entry{at: midday}) + "\n"
	for i, at := range times {
		log += logger(entry{midday.Add(time.Duration(at) * time.Millisecond), process, [...]string{"invoke", "ok"}[i%2], [...]string{"acquire", "release"}[i/2]}) + "\n"
	}
	return log + logger(entry{at: midday.Add(time.Minute)}) + "\n"
}

func TestAnyTwoLoggersGoTogether(t *testing.T) {
	names := slices.Sorted(maps.Keys(loggers))
	for _, x := range names {
		first := hostLog(loggers[x], "a", 0, 1250, 2002, 2100)
		for _, y := range names {
			good, bad := hostLog(loggers[y], "b", 1000, 2003, 3000, 3100), hostLog(loggers[y], "b", 1000, 2001, 3000, 3100)
			expect(t, "pass", good, first)
			expect(t, "fail: a and b both hold /a", first+bad)
		}
		if j, err := audit(first); err != nil || j.Survey.Skipped != 2 {
			t.Errorf("%s: got %+v, with error %v", x, j.Survey, err)
		}
	}
}

func TestADamagedEventIsNeverAPass(t *testing.T) {
	waiter := hostLog(loggers["zap"], "c", 1300, 5000, 5100, 5200)
	for name, logger := range loggers {
		rest := hostLog(logger, "a", 0, 1250, 2002, 2100) + waiter
		bad := hostLog(logger, "b", 1000, 2001, 3000, 3100)
		line := logger(entry{midday.Add(2001 * time.Millisecond), "b", "ok", "acquire"})
		for cut := 0; cut < len(line); cut += 3 {
			for _, part := range []string{line[:cut], line[cut:]} {
				if file := rest + strings.Replace(bad, line, part, 1); verdict(file) == "pass" {
					t.Errorf("%s: passes with only this of a line: %s", name, part)
				}
			}
		}
	}
}

func TestOnlyOtherLinesAreSkipped(t *testing.T) {
	log := hostLog(loggers["zap"], "a", 0, 1250, 2002, 2100) + hostLog(loggers["zap"], "b", 1000, 2003, 3000, 3100)
	for _, line := range []string{
		`# started`, `(node:7) Warning`, `[main] INFO connected`, `{a b}`, `42`, `{}`, "caf\xe9",
		`INFO failed to acquire a connection, though the pool is ok`,
		`	at org.example.Mutex.acquire(Mutex.java:89) at java.lang.reflect.Method.invoke(Method.java:1)`,
		`{"level":"info","msg":"started","version":3,"events":100,"mode":"release","time":"noon"}`,
		`{"process":"a","type":"http","status":200,"status":200}`,
		`{"type":"info","msg":"connection lost, and the session may expire"}`,
		`INFO body={"user":1,"na...`, `{"msg":"trained","loss":NaN}`, `{"time":"noon","msg":"opened "a.txt""}`,
		`{"process":7,"funcName":"acquire","release":"1.2","status":"ok"}`,
	} {
		if j, err := audit(line + "\n" + log); err != nil || j.Survey.Skipped != 5 || verdict(line+"\n"+log) != "pass" {
			t.Errorf("%s: got %+v, with error %v", line, j.Survey, err)
		}
	}
	for _, line := range []string{
		`{"ts":1,"pro`, `{"ts":1,"pro{"msg":"hello"}`, `{"wait":NaN,"process":"c","type":"ok","f":"acquire"}`,
		`ire","lock":"/a"}`, `INFO {"process":"c","ty`, `INFO {'process': 'c', 'type': 'ok', 'f': 'acquire'}`,
		`{"process":"c","type":"ok"}`, `{"process":"c","f":"lost"}`, `{"type":"ok","f":"acquire"}`, `{"process":"c","type":"okay","f":"acquier"}`,
		`{"thread":"c","op":"acquire","result":"ok"}`, `{"process":"c","event":"acquire"}`, `{"Process":"c","Type":"OK","Fn":"ACQUIRE"}`,
		`1798891201,c,ok,acquire`, "0\t:ok\t:acquire\tnil", `{:process 1 :type :info :f :crash}`,
		`process=c type=ok f=acq lock="/a`, `process=c type=info f=lsot`, "\x00\x00",
	} {
		expect(t, "refused: a.log:13: ", log+line+"\n")
	}
}

func TestTimesKeepEveryDigit(t *testing.T) {
	for times, want := range map[string][]time.Duration{
		`1798900001.000000001 1798900001000.000002 1.798900001000000003e9 "1798900001.000000004" 1798900001000000.005 1798900002`: {
			1798900001e9 + 1, 1798900001e9 + 2, 1798900001e9 + 3, 1798900001e9 + 4, 1798900001e9 + 5, 1798900002e9,
		},
		`"2027-01-02T15:26:41.000000001+01:00" "2027/01/02t14:26:41,000000002z" {"seconds":1798900001,"nanos":3}`: {
			1798900001e9 + 1, 1798900001e9 + 2, 1798900001e9 + 3,
		},
		`-0.5 1e-9 2 2.5`:            {-5e8, 1, 2e9, 25e8},  // a fraction makes them all seconds
		`1e9 2000000000 3000000000`:  {1e9, 2e9, 3e9},       // too far apart to be dates
		`5 1798900001`:               {5, 1798900001},       // not all dates
		`12345678901.5`:              {12345678901_500_000}, // too large to be seconds
		`"00:00:01.5" "00:00:02,25"`: {15e8, 225e7},
	} {
		var file strings.Builder
		for at := range strings.FieldsSeq(times) {
			fmt.Fprintf(&file, `{"time":%s,"process":1,"type":"info","f":"lost"}`+"\n", at)
		}
		events := mustRead(t, file.String())
		for i, e := range events {
			if e.Time != want[i] || e.Line != i+1 {
				t.Errorf("%s: line %d is event %d, at %d", times, e.Line, i+1, e.Time)
			}
		}
	}
	roundTrip(t, []Event{{Time: 1798900001, Process: "a", Type: Info, F: Lost}})
}

func TestClocksThatMayDiffer(t *testing.T) {
	local := func(hours float64, layout string) func(entry) string {
		return func(e entry) string { return fmt.Sprintf("%s INFO {%s}", e.in(hours, layout), e.json()) }
	}
	// Two threads contend, and the second holds for two hours if the host is slow.
	host := func(logger func(entry) string, name string, end int) string {
		return hostLog(logger, name+"1", 0, 10, 30, 40) + hostLog(logger, name+"2", 20, 50, end, end+10)
	}
	const quick, slow = 60, 7_200_000
	untimed := func(e entry) string { return "{" + e.json() + "}" }
	expect(t, "inconclusive: no process spans a.log:11 and b.log:2", host(local(0, millis), "a", quick), host(local(1, millis), "b", quick))
	expect(t, "inconclusive: a2 and b1 both hold /a (a.log:9 and b.log:3) if the files share a clock", host(local(0, millis), "a", slow), host(local(1, millis), "b", slow))
	expect(t, "refused: b.log:2: this time has no zone", host(loggers["zap"], "a", quick), host(local(1, millis), "b", quick))
	expect(t, "refused: b.log:2: this time has no date", host(loggers["zap"], "a", quick), host(local(0, "15:04:05.000"), "b", quick))
	expect(t, "refused: a.log:2: the times have no date, and may run past midnight", host(local(11, "15:04:05.000"), "a", slow))
	expect(t, "pass", host(local(0, "15:04:05.000"), "a", quick))
	expect(t, `refused: a.log:2: "time" is missing`, host(untimed, "a", quick), host(untimed, "b", quick))
	expect(t, "inconclusive: b.log has no lock event", host(loggers["zap"], "a", quick), "b got the lock\n")
	// Dates with a zone may be far apart.
	expect(t, "pass", host(loggers["zap"], "a", quick), hostLog(loggers["zap"], "b", slow, slow+1, slow+2, slow+3))
}

func TestRotatedFilesMayComeInAnyOrder(t *testing.T) {
	lines := slices.Collect(strings.Lines(hostLog(loggers["zap"], "a", 0, 5, 5, 9)))
	expect(t, "pass", strings.Join(lines[3:], ""), hostLog(loggers["zap"], "b", 1, 6, 7, 8), strings.Join(lines[:3], ""))
}

func TestACoarseClockNeitherInventsNorHidesAnOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const processes, hosts = 4, 3
		broken, overlaps, holders := rapid.Bool().Draw(t, "broken"), false, 0
		files, steps, now, token := make([]string, hosts), make([]int, processes), midday, 0
		step := func(p int) {
			e := entry{now, strconv.Itoa(p), [...]string{"invoke", "ok"}[steps[p]%2], [...]string{"acquire", "release"}[steps[p]/2]}
			if steps[p] == 1 && holders > 0 && !broken {
				return
			} else if steps[p] == 1 {
				overlaps, holders, token = overlaps || holders > 0, holders+1, token+1
			} else if steps[p] == 2 {
				holders--
			}
			files[p%hosts] += fmt.Sprintf(`{"time":%q,%s,"token":%d}`+"\n", e.in(0, time.RFC3339), e.json(), token)
			steps[p], now = (steps[p]+1)%4, now.Add(time.Duration(rapid.IntRange(0, 400).Draw(t, "pause"))*time.Millisecond)
		}
		for _, p := range rapid.SliceOfN(rapid.IntRange(0, processes-1), 10, 60).Draw(t, "turns") {
			step(p)
		}
		for p := 0; slices.Max(steps) > 0; p = (p + 1) % processes {
			if steps[p] > 0 {
				step(p)
			}
		}
		files = slices.DeleteFunc(files, func(file string) bool { return file == "" })
		if got := verdict(files...); strings.HasPrefix(got, "refused") || overlaps && got == "pass" || !overlaps && strings.HasPrefix(got, "fail") {
			t.Fatalf("%s\ngot %s", strings.Join(files, "--\n"), got)
		}
	})
}

// jepsen writes EDN from steps of the form "PROCESS TYPE F [VALUE]".
func jepsen(story string) (file string) {
	for i, step := range strings.Split(story, "; ") {
		words := append(strings.SplitN(step, " ", 4), "")
		file += fmt.Sprintf("{:index %d, :time %d, :process %s, :type :%s, :f :%s, :value %s}\n", i, 100*i, words[0], words[1], words[2], cmp.Or(words[3], "nil"))
	}
	return file
}

func TestJepsen(t *testing.T) {
	const holds, timesOut = "0 invoke acquire; 0 ok acquire; 1 invoke acquire; ", "0 invoke write; 0 info write; "
	const keyed = "0 invoke acquire [:a nil]; 0 ok acquire [:a {:fence 5}]; 1 invoke acquire [:a nil]; 2 invoke acquire [:b nil]; 2 ok acquire [:b {:fence 1}]; "
	const released = "0 invoke release [:a nil]; 0 ok release [:a nil]; "
	for story, want := range map[string]string{
		holds + timesOut + "1 ok acquire":                                 "pass",
		holds + "1 ok acquire; " + timesOut + ":nemesis info start":       "fail: process 0 and process 1 both hold",
		holds + timesOut + "1 ok acquire; 0 invoke release; 0 ok release": "fail", // so it was not retired
		holds + "0 invoke write; 0 fail write; 1 ok acquire":              "fail",
		holds + "0 info note; 1 ok acquire":                               "fail",
		keyed + released + "1 ok acquire [:a {:fence 6}]":                 "pass",
		keyed + released + "1 ok acquire [:a {:fence 0}]":                 "pass",
		keyed + released + "1 ok acquire [:a {:token 4}]":                 "fail: process 1 holds key a with token 4",
		keyed + "1 ok acquire [:a nil]":                                   "fail: process 0 and process 1 both hold key a",
		keyed + "1 ok acquire [:a false]":                                 `refused: a.log:6: this acquire is "ok", but has "value":["a",false]`,
		keyed + "0 invoke release":                                        `refused: a.log:6: "value" is not a [key value] pair`,
		holds + "1 ok acquire [1 2]":                                      "fail", // a result, and not a key
	} {
		expect(t, want, jepsen(story))
	}
	expect(t, `refused: a.log:1: "f" must be a string`, "{:process 0 :type :invoke :f [:zk :acquire]}")

	// Outside Jepsen, a call whose outcome is unknown ends no hold.
	var saved strings.Builder
	if err := Write(&saved, slices.DeleteFunc(mustRead(t, jepsen(holds+timesOut+"1 ok acquire")), func(e Event) bool { return e.F == Crash })); err != nil {
		t.Fatal(err)
	}
	expect(t, "pass", saved.String())
	expect(t, "fail", strings.ReplaceAll(saved.String(), `"index"`, `"n"`))
}

func TestLocksUnderAnotherKey(t *testing.T) {
	under := func(key, a, b string) string {
		return strings.ReplaceAll(hostLog(loggers["zap"], "a", 0, 10, 40, 50), `"lock":"/a"`, key+":"+a) +
			strings.ReplaceAll(hostLog(loggers["zap"], "b", 5, 20, 30, 35), `"lock":"/a"`, key+":"+b)
	}
	expect(t, `inconclusive: the history fails unless "lockName"`, under(`"lockName"`, `"orders"`, `"users"`))
	expect(t, `inconclusive: the history fails unless "where"`, under(`"where"`, `"/x"`, `"/y"`))
	expect(t, `inconclusive: the history fails unless "resource_id"`, under(`"resource_id"`, "1", "2"))
	expect(t, "fail: a and b both hold the lock", under(`"path"`, `"/x"`, `"/x"`))
	expect(t, "fail: a and b both hold the lock", under(`"path"`, `"/x/lock-0000000001"`, `"/x/lock-0000000002"`))
	expect(t, "fail: a and b both hold the lock", under(`"host"`, `"x"`, `"y"`))
	third := strings.ReplaceAll(hostLog(loggers["zap"], "c", 6, 25, 26, 27), `"lock":"/a"`, `"path":"/y"`)
	expect(t, "fail: b and c both hold /y", under(`"path"`, `"/x"`, `"/y"`)+third)
}
