package historyfile

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	. "github.com/zksim/zksim/history"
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
		{Time: 4, Process: "0", F: Release, Lock: "/é", ModeOmitted: true},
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

func TestSomeNoticesNeedNoProcess(t *testing.T) {
	roundTrip(t, []Event{
		{Type: Info, F: Expire, Session: "7"},
		{Type: Info, F: Violated, Property: Panic, Error: "two\nlines"},
	})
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

const oneHold = `{"process":"a","type":"invoke","f":"acquire"}
{"process":"a","type":"ok","f":"acquire"}
{"process":"a","type":"invoke","f":"release"}
{"process":"a","type":"ok","f":"release"}
`

func TestACutFileIsNeverAPass(t *testing.T) {
	events := mustRead(t, oneHold+strings.ReplaceAll(oneHold, `"a"`, `"b"`))
	var saved strings.Builder
	if err := Write(&saved, events); err != nil {
		t.Fatal(err)
	}
	const take = "{:process 0 :type :invoke :f :acquire}\n{:process 0 :type :ok :f :acquire}\n"
	for _, file := range []string{
		strings.TrimSpace(saved.String()),
		"{:version 1 :events 4}\n" + take + strings.TrimSpace(take),
		"[" + take + take + "]",
		"[" + strings.ReplaceAll(strings.TrimSpace(oneHold), "\n", ",") + "]",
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
		"h:1: this line has a zero byte":                endless(0),
		"h:2: an event or a line may be at most 16 MiB": after("\n"+`{"error":"`, 'x'),
		"h:3: an event or a line may be at most 16 MiB": after("\n\n"+`{:error "`, 'x'),
		"h:4: an event or a line may be at most 16 MiB": after("\n\n\n", 'x'),
		"h: a history may be at most 8 GiB":             huge{' '},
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
	for _, logger := range loggers {
		f.Add(hostLog(logger, "a", 0, 1, 2, 3))
	}
	fuzzRead(f, cleanJSON, foreign, oneHold+`{"process":"a","type":"info","f":"expire"} {"process":"a","type":"info","f":"crash"}`)
}

func FuzzReadEDN(f *testing.F) {
	fuzzRead(f, cleanEDN, "[#a/b{:f #_1 (\\c 1.5M) [1] #{[2]}}]")
}

func roundTrip(t testing.TB, events []Event) {
	var file bytes.Buffer
	if err := Write(&file, events); err != nil {
		t.Fatal(err)
	}
	again, err := Read("h", &file)
	if err != nil {
		t.Fatal(err)
	}
	sameEvents(t, again, events)
}

func sameEvents(t testing.TB, got, want []Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i, e := range got {
		if e.Line = want[i].Line; !reflect.DeepEqual(e, want[i]) {
			t.Fatalf("event %d:\n got %+v\nwant %+v", i, e, want[i])
		}
	}
}

func mustRead(t testing.TB, file string) []Event {
	t.Helper()
	events, err := Read("h", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return events
}
