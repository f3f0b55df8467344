package history

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const cleanJSON = `{"time":1,"process":0,"type":"invoke","f":"acquire","lock":"/é","mode":"shared","permits":2}
{"time":2,"process":0,"type":"ok","f":"acquire","token":9007199254740993,"session":7,"index":1}
{"time":3,"process":"nemesis","type":"info","f":"start","value":{"cut":["n1","n2"]}}
{"time":4,"process":0,"type":"invoke","f":"release","lock":"/é"}
{"time":5,"process":0,"type":"fail","f":"release","error":"not-held"}
`

const cleanEDN = `{:time 1, :process 0, :type :invoke, :f :acquire, :lock "/é", :mode :shared, :permits 2}
{:time 2, :process 0, :type :ok, :f :acquire, :token 9007199254740993N, :session 7, :index 1}
{:time 3, :process :nemesis, :type :info, :f :start, :value {:cut #{"n1" "n2"}}}
{:time 4, :process 0, :type :invoke, :f :release, :lock "/é", :mode nil}
{:time 5, :process 0, :type :fail, :f :release, :error :not-held}
`

func TestReadGivesEveryField(t *testing.T) {
	sameEvents(t, mustRead(t, cleanJSON), []Event{
		{Time: 1, Process: "0", F: Acquire, Lock: "/é", Mode: Shared, Permits: 2},
		{Time: 2, Process: "0", Type: OK, F: Acquire, Token: 1<<53 + 1, HasToken: true, Session: "7", Extra: `{"index":1}`},
		{Time: 3, Process: "nemesis", Type: Info, F: "start", Extra: `{"value":{"cut":["n1","n2"]}}`},
		{Time: 4, Process: "0", F: Release, Lock: "/é", modeOmitted: true},
		{Time: 5, Process: "0", Type: Failed, F: Release, Error: "not-held"},
	})
}

func TestEverySpellingReadsAlike(t *testing.T) {
	edit := func(file string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(file) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanJSON)
	reversed := slices.Collect(strings.Lines(cleanJSON))
	slices.Reverse(reversed)
	plain := []int{1, 2, 3, 4, 5}
	for name, tc := range map[string]struct {
		file  string
		lines []int
	}{
		"header":        {`{"version":1}` + "\n" + cleanJSON, []int{2, 3, 4, 5, 6}},
		"CRLF and BOM":  {"\ufeff" + edit(cleanJSON, "\n", "\r\n"), plain},
		"UTF-16":        {utf16, plain},
		"blank lines":   {edit(cleanJSON, "\n", "\n \n"), []int{1, 3, 5, 7, 9}},
		"no final LF":   {strings.TrimSpace(cleanJSON), plain},
		"letter case":   {edit(cleanJSON, "type", "Type", "acquire", "ACQUIRE", "invoke", "Invoke", "shared", "Shared"), plain},
		"escapes":       {edit(cleanJSON, "/é", `\/\u00e9`), plain},
		"other numbers": {edit(cleanJSON, ":2,", ":2e0,", ":0,", ":0.0,", ":3,", `:"3",`, "993", "993.0", ":7", `:"7"`), plain},
		"out of order":  {strings.Join(reversed, ""), []int{5, 4, 3, 2, 1}},
		"pretty array": {
			"[\n" + edit(strings.TrimSpace(cleanJSON), "\n", ",\n", `{"time`, "{\n  \"time", `["n1"`, "[\n\"n1\"") + "\n]\n",
			[]int{2, 4, 6, 9, 11},
		},
		"EDN":          {cleanEDN, plain},
		"EDN vector":   {"[" + cleanEDN + "]", plain},
		"EDN list":     {"(" + strings.TrimSpace(cleanEDN) + ")", plain},
		"EDN tagged":   {edit(cleanEDN, "{:time", "#jepsen.history.Op{:time"), plain},
		"EDN comments": {"; a {\r\n#_{:f\n 1}\n" + edit(cleanEDN, ", :type", "\n:type", "\n", " ; ]\n"), []int{4, 6, 8, 10, 12}},
	} {
		t.Run(name, func(t *testing.T) {
			events := mustRead(t, tc.file)
			sameEvents(t, events, mustRead(t, cleanJSON))
			for i, e := range events {
				if e.Line != tc.lines[i] {
					t.Errorf("event %d is on line %d, want %d", i, e.Line, tc.lines[i])
				}
			}
		})
	}
}

func TestJoinedFilesMayEachHaveAByteOrderMark(t *testing.T) {
	const note, noteEDN = `{"process":"}` + "\ufeff" + `{","type":"info","f":"note"}`, `{:process "}` + "\ufeff" + `{" :type :info :f :note}`
	utf8, utf16 := unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for _, files := range [][]string{
		{cleanJSON, note + "\r\n\r\n", "", note, "[" + note + "]", strings.Repeat(note+"\n", 2000), note},
		{"", cleanEDN, noteEDN, "[" + noteEDN + "]\n", "; a comment\n" + noteEDN, ""},
	} {
		want := mustRead(t, strings.Join(files, ""))
		if name := want[len(want)-1].Process + want[0].Process; !strings.Contains(name, "\ufeff") {
			t.Errorf("a name has lost its mark: %q", name)
		}
		for _, saved := range []encoding.Encoding{utf8, utf16} {
			joined, _ := saved.NewEncoder().String(strings.Join(files, "\ufeff"))
			for _, r := range []io.Reader{strings.NewReader(joined), iotest.OneByteReader(strings.NewReader(joined))} {
				if got, err := Read("h", r); err != nil || !slices.Equal(got, want) {
					t.Errorf("in %v, got %d events of %d, with error %v", saved, len(got), len(want), err)
				}
			}
		}
	}
}

func TestLinesAreRightBeyondTheFirstBuffer(t *testing.T) {
	for _, line := range []string{`{"process":1,"type":"info","f":"note"}`, `{:process 1 :type :info :f :note}`} {
		for i, e := range mustRead(t, strings.Repeat(line+"\n", 3*bufferSize/len(line))) {
			if e.Line != i+1 {
				t.Fatalf("event %d is on line %d", i, e.Line)
			}
		}
	}
}

func TestOrder(t *testing.T) {
	events := mustRead(t, `{"time":5,"process":"a","type":"info","f":"lost"}
		{"process":"b","type":"info","f":"note"}
		{"time":5,"process":"c","type":"info","f":"lost"}
		{"time":1,"process":"d","type":"info","f":"lost"}`)
	untimed := mustRead(t, `{"process":"e","type":"info","f":"lost"}
		{"time":9,"process":"f","type":"info","f":"note"}
		{"process":"g","type":"info","f":"lost"}`)
	order := ""
	for _, e := range append(events, untimed...) {
		order += e.Process
	}
	if order != "dabcefg" {
		t.Errorf("got the order %s", order)
	}
}

// foreign uses our keys, and words near ours, for things of its own.
const foreign = `{"process":"nemesis","type":"invoke","f":"crash","mode":"kill -9"}
{"process":"nemesis","type":"info","f":"expired"}
{"process":"a","type":"ok","f":"list","token":"abc","lock":[1],"version":7,"property":"size"}
{"process":"a","type":"ok","f":"cas"}
{"process":"a","type":"ok","f":"lease"}
{"process":"a","type":"invoke","f":"acquire","node":"n1","clock":3}
{"process":"a","type":"fail","f":"acquire","error":["timeout",3]}
{"process":"b","type":"ok","f":"release"}
`

func TestWhatIsNotJudgedIsCarriedAlong(t *testing.T) {
	events := mustRead(t, foreign)
	if got, want := events[2].Extra, `{"lock":[1],"token":"abc","property":"size","version":7}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	roundTrip(t, events)
	roundTrip(t, mustRead(t, cleanEDN))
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

func TestSomeNoticesNeedNoProcess(t *testing.T) {
	roundTrip(t, []Event{
		{Type: Info, F: Expire, Session: "7"},
		{Type: Info, F: Violated, Property: Panic, Error: "two\nlines"},
	})
}

func TestBadInputNamesItsLineAndCause(t *testing.T) {
	const ok, okEDN = `{"process":1,"type":"invoke","f":"acquire"}` + "\n", "{:process 1 :type :invoke :f :acquire}\n"
	for _, tc := range []struct{ file, want string }{
		{"time,process\n", "h:1: bad JSON"},
		{ok + "\ufeff" + ok + "\n\ufeff{,", "h:4: bad JSON"},
		{ok + "\xef\xbb" + ok, "h:2: bad JSON"},
		{ok + `{"process":1,` + "\ufeff" + ok, "h:2: bad JSON"},
		{"[" + ok + "\ufeff" + ok, "h:2: bad JSON"},
		{ok + "42\n", "h:2: expected an event in braces, found 42"},
		{ok + `{"process":1,,}`, "h:2: bad JSON"},
		{ok + `{"process":1,"ty`, "h:2: the file is cut off"},
		{ok + `{"process":1` + "\n" + ok, "h:2: bad JSON in the event that starts here, noticed on line 3"},
		{ok + "{\"process\":\"caf\xe9\"}", "h:2: bad JSON: invalid UTF-8"},
		{"\n[" + ok, "h:2: the file is cut off: this array is never closed"},
		{"[" + okEDN + okEDN, "h:1: the file is cut off: this vector is never closed"},
		{okEDN + "{:process 1 :ty", "h:2: the file is cut off"},
		{okEDN + `{:process "a`, "h:2: the file is cut off"},
		{okEDN + "{:process}\n" + okEDN, "h:2: bad EDN"},
		{okEDN + "]", "h:2: bad EDN"},
		{okEDN + ":ok\n", "h:2: expected an event in braces"},
		{okEDN + "{:process \"caf\xe9\"}", `h:2: "process" is not valid UTF-8`},
		{okEDN + "{:process 1 :process 2}", `h:2: "process" is given twice`},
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
		{`{"process":1,"type":"ok","f":"x","time":1.5}`, `h:1: "time" must be a whole number`},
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
		if _, err := Read("h", strings.NewReader(tc.file)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s\n got %v\nwant %s", tc.file, err, tc.want)
		}
	}
}

func TestAFailingReaderIsNotTheEndOfTheFile(t *testing.T) {
	broken := errors.New("disk on fire")
	for _, file := range []string{cleanJSON, cleanEDN} {
		r := io.MultiReader(strings.NewReader(file), iotest.ErrReader(broken))
		if _, err := Read("h", r); !errors.Is(err, broken) {
			t.Errorf("a pipe: got %v", err)
		}
		if _, err := Read("h", failsAtEnd{strings.NewReader(file), broken}); !errors.Is(err, broken) {
			t.Errorf("a file: got %v", err)
		}
	}
}

// failsAtEnd lets its events be counted, and then fails where it should end.
type failsAtEnd struct {
	*strings.Reader
	err error
}

func (r failsAtEnd) Read(p []byte) (int, error) {
	if r.Len() == 0 {
		return 0, r.err
	}
	return r.Reader.Read(p)
}

func TestACutFileIsNeverAPass(t *testing.T) {
	events := mustRead(t, script("a take; a leave; b take; b leave"))
	var saved strings.Builder
	if err := Write(&saved, events); err != nil {
		t.Fatal(err)
	}
	const take = "{:process 0 :type :invoke :f :acquire}\n{:process 0 :type :ok :f :acquire}\n"
	for _, file := range []string{
		strings.TrimSpace(saved.String()),
		"{:version 1 :events 4}\n" + take + strings.TrimSpace(take),
		"[" + take + take + "]",
		"[" + strings.ReplaceAll(strings.TrimSpace(script("a take; a leave")), "\n", ",") + "]",
	} {
		for end := range len(file) + 1 {
			events, err := Read("h", strings.NewReader(file[:end]))
			if verdict, _, _ := Check(events).Verdict(""); (err == nil && verdict == Pass) != (end == len(file)) {
				t.Errorf("%s\nis %s, with error %v", file[:end], verdict, err)
			}
		}
	}
}

// endless gives one byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

// huge claims to be longer than any history may be.
type huge struct{ endless }

func (huge) Seek(_ int64, whence int) (int64, error) { return int64(whence/io.SeekEnd) << 40, nil }

func TestEndlessInputIsRefused(t *testing.T) {
	after := func(start string, rest endless) io.Reader { return io.MultiReader(strings.NewReader(start), rest) }
	for want, r := range map[string]io.Reader{
		"h:1: bad JSON":                       endless(0),
		"h:2: an event may be at most 16 MiB": after("\n"+`{"error":"`, 'x'),
		"h:3: an event may be at most 16 MiB": after("\n\n"+`{:error "`, 'x'),
		"h: a history may be at most 8 GiB":   huge{' '},
	} {
		if _, err := Read("h", r); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAPipeReadsAsAFile(t *testing.T) {
	for _, file := range []string{strings.Repeat(cleanJSON, 20), strings.Repeat(cleanEDN, 20)} {
		file = regexp.MustCompile(`("time":|:time )\d,`).ReplaceAllString(file, "")
		piped, err := Read("h", iotest.OneByteReader(strings.NewReader(file)))
		if err != nil || !slices.Equal(piped, mustRead(t, file)) {
			t.Errorf("got %v, with error %v", piped, err)
		}
	}
}

func TestWriteRefusesExtraThatIsNoObject(t *testing.T) {
	if err := Write(io.Discard, []Event{{Process: "a", F: "note", Extra: "[1]"}}); err == nil {
		t.Error("got no error")
	}
}

func fuzzRead(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		events, err := Read("h", strings.NewReader(file))
		if err != nil {
			return
		}
		var saved strings.Builder
		if err := Write(&saved, events); err != nil {
			t.Fatal(err)
		}
		before, _, _ := Check(events).Verdict("")
		if after, _, _ := Check(mustRead(t, saved.String())).Verdict(""); after != before {
			t.Errorf("saving turns %s into %s", before, after)
		}
	})
}

func FuzzReadJSON(f *testing.F) {
	fuzzRead(f, cleanJSON, foreign, script("a take session=1; a expire; b take shared; a leave; b crash"))
}

func FuzzReadEDN(f *testing.F) {
	fuzzRead(f, cleanEDN, "[#a/b{:f #_1 (\\c 1.5M) [1] #{[2]}}]")
}
