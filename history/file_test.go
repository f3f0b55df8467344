package history_test

import (
	"strings"
	"testing"

	. "github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
)

func TestBadInputNamesItsLineAndCause(t *testing.T) {
	const ok, okEDN = `{"process":1,"type":"invoke","f":"acquire"}` + "\n", "{:process 1 :type :invoke :f :acquire}\n"
	for _, tc := range []struct{ file, want string }{
		{"time,process\n", "h:1: neither this line nor any other is an event"},
		{ok + "\ufeff" + ok + "\n\ufeff{\"f\":,}", "h:4: bad JSON"},
		{ok + "\xef\xbb" + ok, "h:2: this line is not valid UTF-8"},
		{ok + `{"process":1,` + "\ufeff" + ok, "h:2: bad JSON"},
		{"[" + ok + "\ufeff" + ok, "h:2: bad JSON"},
		{"[" + ok + ",42]", "h:2: expected an event in braces, found 42"},
		{ok + `{"process":1,"f":,}`, "h:2: bad JSON"},
		{ok + `{"process":1,"ty`, "h:2: the file is cut off"},
		{ok + `{"process":1` + "\n" + ok, "h:2: bad JSON in the event that starts here, noticed on line 3"},
		{ok + "{\"f\":\"caf\xe9\"}", "h:2: bad JSON: invalid UTF-8"},
		{"\n[" + ok, "h:2: the file is cut off: this array is never closed"},
		{"[" + okEDN + okEDN, "h:1: the file is cut off: this vector is never closed"},
		{okEDN + "{:process 1 :ty", "h:2: the file is cut off"},
		{okEDN + `{:process "a`, "h:2: the file is cut off"},
		{okEDN + "{:process}\n" + okEDN, "h:2: bad EDN"},
		{okEDN + "]", "h:2: bad EDN"},
		{okEDN + ":ok\n", "h:2: expected an event in braces"},
		{okEDN + "{:process \"caf\xe9\"}", `h:2: "process" is not valid UTF-8`},
		{okEDN + "{:process 1 :process 2 :type :ok :f :read}", `h:2: "process" is given twice`},
		{okEDN + "#jepsen.history.Op", "h:2: the file is cut off"},
		{okEDN + "{:value [1 2}}", `h:2: bad EDN: expected a value, and found '}'`},
		{okEDN + `{:value "\q"}`, `h:2: bad EDN: the string "\q" has an unknown escape`},
		{okEDN + "{:session s\xe9}", `h:2: "session" is not valid UTF-8`},
		{okEDN + "{:value " + strings.Repeat("[", 1000), "h:2: values nest more than 100 deep"},
		{okEDN + strings.Repeat("#_", 1000), "h:2: values nest more than 100 deep"},
		{ok + `{"value":` + strings.Repeat("[", 20_000), "h:2: bad JSON: exceeded max depth"},
		{`{"version":1,"events":2}` + "\n" + ok + `{"version":1}` + "\n" + ok, `h:3: the file is cut off: the header on line 1 has "events":2, and 1 follow it`},
		{`{"version":1,"events":"some"}`, `h:1: "events" must be a whole number`},
		{`{"proces":1,"type":"ok","f":"x"}`, `h:1: unknown key "proces"; did you mean "process"?`},
		{`{"process":1,"type":"invoke","f":"acquire","tiem":5}`, `h:1: unknown key "tiem"; did you mean "time"?`},
		{`{"version":2}`, "h:1: this history has version 2, and this zksim reads up to version 1"},
		{`{"version":0}`, "h:1: there is no version 0"},
		{`{"type":"ok","f":"acquire"}`, `h:1: "process" is missing`},
		{`{"type":"info","f":"expire"}`, `h:1: "process" is missing`},
		{`{"process":1,"f":"acquire"}`, `h:1: "type" is missing`},
		{`{"process":1,"type":"ok","f":null}`, `h:1: "f" is missing`},
		{`{"process":[1],"type":"ok","f":"x"}`, `h:1: "process" must be a string or a number`},
		{`{"process":1,"type":"ok","f":"x","F":"y"}`, `h:1: "F" is given twice`},
		{`{"process":1,"type":"ok","f":"x","time":"noon"}`, `h:1: "time" must be a number that fits in 64 bits, or a date`},
		{ok + `{"process":1,"type":"ok","f":"acquire","time":1}`, `h:1: "time" is missing, though line 2 has one`},
		{script("a acquire:invok"), `h:1: unknown type "invok"; did you mean "invoke"?`},
		{script("a take read"), `h:1: unknown mode "read"`},
		{script("a aquire:invoke"), `h:1: unknown f "aquire"; did you mean "acquire"?`},
		{script("a take; a relase:invoke"), `h:3: unknown f "relase"; did you mean "release"?`},
		{script("a crashed"), `did you mean "crash"?`},
		{script("a lsot"), `did you mean "lost"?`},
		{script("a take permit=2"), `h:1: unknown key "permit"; did you mean "permits"?`},
		{script("a acquire:invoke; a acquire:ok tokn=2"), `h:2: unknown key "tokn"`},
		{script("a take permits=-1"), `h:1: "permits" cannot be negative`},
		{script("a take token=x"), `h:2: "token" must be a whole number`},
		{script("a violation"), `h:1: "property" is missing`},
		{script("a violation property=progres"), `h:1: unknown property`},
		{script("a expire:invoke"), "h:1: expire is a notice"},
		{ok + `{"process":1,"type":"ok","f":"acquire","value":false}`, `h:2: this acquire is "ok", but has "value":false; log one that did not get the lock as "fail"`},
		{okEDN + "{:acquired? false :process 1 :type :ok :f :acquire}", `h:2: this acquire is "ok", but has "acquired?":false`},
		{script("a acquire:invoke; a acquire:ok Result=False"), `h:2: this acquire is "ok", but has "Result":"False"`},
		{script("a acquire:invoke; a acquire:ok status=TIMEOUT"), `h:2: this acquire is "ok"`},
		{script("a acquire:invoke; a acquire:ok got_lock=0"), `h:2: this acquire is "ok"`},
		{script("a acquire:invoke; a acquire:ok timedOut=true"), `h:2: this acquire is "ok"`},
		{script("a take session=0xff; a expire session=ff"), `h:3: session "ff" may be "0xff" of line 2, in hexadecimal`},
		{script("a take session=100000123450001; a expire session=72057598924619777"), `h:2: session "100000123450001" may be "72057598924619777" of line 3`},
		{script("a acquire:ok"), "h:1: a completes acquire of the lock with no invoke"},
		{script("a acquire:invoke /x; a acquire:ok /y"), "h:2: a completes acquire of /y with no invoke"},
		{script("a acquire:invoke; a crash; a acquire:ok"), "h:3: a completes acquire"},
		{script("a take; a release:ok"), "h:3: a completes release"},
		{script("a take /x; a leave"), `h:3: this release has no "lock"`},
		{script("a acquire:invoke; a acquire:ok shared"), `h:2: "mode" and "permits" count on the invoke`},
		{script("a acquire:invoke /x; a acquire:invoke /y; a acquire:ok"), `h:3: a has acquire open on several locks`},
		{script("a acquire:invoke; a acquire:invoke shared; a acquire:ok"), `h:3: a has a shared and an exclusive`},
	} {
		if _, err := historyfile.Read("h", strings.NewReader(tc.file)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s\n got %v\nwant %s", tc.file, err, tc.want)
		}
	}
}

func TestFalseElsewhereDeniesNothing(t *testing.T) {
	j := judge(t, "a acquire:invoke value=false; a acquire:ok value=0 fair=false success=true; a release:invoke; a release:ok value=false;"+
		"b acquire:invoke; b acquire:fail value=false; b read:ok value=false; nemesis acquire:info value=false; b take")
	if v, _, reason := j.Verdict(""); v != Pass || j.Holds != 2 {
		t.Errorf("got %s, with %d holds: %s", v, j.Holds, reason)
	}
}

func TestSpellingsOfASession(t *testing.T) {
	for want, pairs := range map[Verdict][]string{
		Pass: {
			"255 0xff", "0XFF 255", "0x00ff 0xFF", "72057598924619777 0x100000123450001",
			"-72057594037927935 0xff00000000000001", "-1 18446744073709551615", "-31 -0x1f", "0x-1f -31",
		},
		Fail: {"255 0xfe", "10 16", "-1 1", "c1 C1", "0x 0", "1 0x10000000000000001"},
	} {
		for _, pair := range pairs {
			held, expired, _ := strings.Cut(pair, " ")
			if got, _, _ := judge(t, "a take session="+held+"; z expire session="+expired+"; b take").Verdict(""); got != want {
				t.Errorf("%s: got %s, want %s", pair, got, want)
			}
		}
	}
	roundTrip(t, []Event{{Type: Info, F: Expire, Session: "0xFF"}})
}
