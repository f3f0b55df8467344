package history_test

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
)

func audit(t *testing.T, file string) Judgement {
	t.Helper()
	outline, err := historyfile.ReadOutline("h", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return outline.Audit()
}

// logged is a hold of /a from one time to another, as its own host logs it.
func logged(process string, from, to int) (file string) {
	for i, at := range []int{from - 1, from, to, to + 1} {
		file += fmt.Sprintf(`{"time":%d,"process":%q,"type":%q,"f":%q,"lock":"/a"}`+"\n", at, process, Type(i%2), []Func{Acquire, Release}[i/2])
	}
	return file
}

// waits is an acquire of /a that gives up.
func waits(process string, at int) string {
	const line = `{"time":%d,"process":%q,"type":%q,"f":"acquire","lock":"/a"}` + "\n"
	return fmt.Sprintf(line+line, at, process, Invoke, at+1, process, Failed)
}

// contended adds two processes that wait for the file's first lock in vain, one of them from start to end.
func contended(file string) string {
	lock := regexp.MustCompile(`"lock":"[^"]*",?`).FindString(file)
	for _, e := range []string{`1,"process":"y","type":"invoke"`, `2,"process":"z","type":"invoke"`, `3,"process":"z","type":"fail"`, `9e11,"process":"y","type":"fail"`} {
		file += `{"time":` + e + `,` + strings.TrimSuffix(`"f":"acquire",`+strings.TrimSuffix(lock, ","), ",") + "}\n"
	}
	return file
}

func TestDoubts(t *testing.T) {
	timeKey := regexp.MustCompile(`"time":(\d+)`)
	retimed := func(file, as string) string { return timeKey.ReplaceAllString(file, as) }
	overlap, inTurn := logged("a", 20, 50)+logged("b", 30, 40), logged("a", 20, 25)+logged("b", 30, 40)
	nested := slices.Collect(strings.Lines(script("a take session=1; a take session=1; a leave; a leave; b take")))
	backwards := slices.Clone(nested)
	slices.Reverse(backwards)
	const ownHold, alone = "passes as one process's", "never contended"
	// Two threads of one host contend, in a log of their own.
	host := func(name string, at int) string {
		hold := slices.Collect(strings.Lines(logged(name+"1", at, at+4)))
		return hold[0] + hold[1] + waits(name+"2", at+1) + hold[2] + hold[3]
	}
	for name, tc := range map[string]struct {
		file    string
		verdict Verdict
		doubt   string // empty if there must be none
	}{
		"two open acquires":        {script("a acquire:invoke; a acquire:invoke; a acquire:ok; a acquire:ok"), Inconclusive, "open at once (lines 1 and 2)"},
		"two open releases":        {script("a take; a release:invoke; a release:invoke; a release:ok; a release:ok"), Inconclusive, "open at once (lines 3 and 4)"},
		"an acquire in a release":  {script("a take; a release:invoke; a take; a release:ok"), Inconclusive, "open at once (lines 3 and 4)"},
		"a release in an acquire":  {script("a take; a acquire:invoke; a leave; a acquire:ok"), Inconclusive, "open at once (lines 3 and 4)"},
		"open in two modes":        {contended(script("a acquire:invoke; a acquire:invoke shared; a acquire:ok shared; a acquire:ok; a lost; b take")), Pass, ownHold},
		"open on two locks":        {contended(script("a take /x; a acquire:invoke /y; a leave /x; a acquire:ok")), Pass, ""},
		"a downgrade in one step":  {contended(script("a take; a acquire:invoke shared; a leave; a acquire:ok")), Pass, ""},
		"open before a crash":      {contended(script("a acquire:invoke; a crash; a take; a release:invoke; a crash; a take")), Pass, ""},
		"two live sessions":        {script("a take session=1; a take session=2; a leave; a leave"), Inconclusive, "another session, and neither expires (lines 2 and 4)"},
		"a session given up":       {contended(script("a take session=1 token=1; a take session=2 token=2; a leave; a leave; a expire session=1")), Pass, ownHold},
		"a session lost":           {contended(script("a take session=1; a take session=2; a lost")), Pass, ownHold},
		"sessions in turn":         {contended(script("a take session=1; a take session=1; a leave; a leave; a take session=2")), Pass, ""},
		"an upgrade elsewhere":     {script("a take shared session=1; a take session=2"), Inconclusive, "another session"},
		"a downgrade elsewhere":    {contended(script("a take session=1; a take shared session=2")), Pass, ownHold},
		"a downgrade":              {contended(script("a take session=1 token=1; a take shared session=1 token=2")), Pass, ""},
		"two tokens":               {script("a take token=1; a take token=2; a leave; a leave; b take token=3"), Inconclusive, "another token (lines 2 and 4)"},
		"two tokens on a session":  {contended(script("a take token=1 session=1; a take token=2 session=1")), Pass, ownHold},
		"one token":                {contended(script("a take token=1; a take token=1")), Pass, ownHold},
		"two permits":              {contended(script("a take permits=2 token=1; a take permits=2 token=2; b take permits=2")), Pass, ownHold},
		"a token after a stale":    {contended(script("a take token=1; a expire; a take token=2")), Pass, ""},
		"two hosts":                {script("1 acquire:invoke; 1 acquire:ok host=x; 1 acquire:invoke; 1 acquire:ok host=y"), Inconclusive, "another host"},
		"two hosts on the invokes": {script("1 take host=x; 1 take host=y; 1 lost; 2 take"), Inconclusive, "another host"},
		"two hosts in two modes":   {script("1 take host=x; 1 take shared host=y; 1 lost; 2 take"), Inconclusive, "another host"},
		"two threads":              {script("1 take threadName=x; 1 take threadName=y; 1 lost; 2 take"), Inconclusive, "pid or thread"},
		"one host":                 {contended(script("1 acquire:invoke; 1 acquire:ok host=x; 1 acquire:invoke; 1 acquire:ok host=x")), Pass, ownHold},
		"the only name":            {contended(script("a take; a take; a leave; a leave")), Pass, ownHold},
		"the only name, two modes": {contended(script("a take shared; a take")), Pass, ownHold},
		"the only name, in turn":   {contended(script("a take; a leave; a take; a leave")), Pass, ""},
		"no evidence":              {contended(script("a take; a take; a leave; a leave; b take")), Pass, "a acquires a lock that it holds (lines 2 and 4)"},
		"re-entry and a failure":   {script("a take; a take; b take"), Fail, ""},
		"nested in joined logs":    {logged("a", 20, 50) + logged("a", 30, 40), Inconclusive, "several logs (lines 2 and 6)"},
		"staggered in joined logs": {logged("a", 30, 50) + logged("a", 20, 40), Inconclusive, "several logs"},
		"in turn in joined logs":   {contended(logged("a", 40, 50) + logged("a", 20, 30)), Pass, ""},
		"staggered the other way":  {logged("a", 20, 40) + logged("a", 30, 50), Inconclusive, "several logs"},
		"rotated logs":             {contended(strings.Join(slices.Concat(nested[2:], nested[:2]), "")), Pass, ""},
		"lines backwards":          {contended(strings.Join(backwards, "")), Pass, ""},

		"a trailing slash":       {script("a take /x/; b take /x"), Inconclusive, `"/x/" and "/x"`},
		"letter case":            {script("a take /x; b take /X"), Inconclusive, `"/x" and "/X"`},
		"one process's names":    {contended(script("a take /w; a take /x; a take /X")), Pass, ""},
		"no lock on one side":    {script("a take /x; b take"), Inconclusive, `no "lock" and others have "/x"`},
		"no lock beside several": {contended(script("a take /x; a take /y; b take")), Inconclusive, `no "lock" and others`},
		"no lock on a notice":    {contended(script("a take /x; b crash")), Pass, ""},
		"the nodes' paths":       {script("a take /x/lock-0000000001; b take /x/_c_9-lock-0000000002"), Inconclusive, "look like one"},
		"numbered locks":         {contended(script("a take /x/order-0000000001; b take /x/order-0000000002")), Pass, ""},
		"a doubt and a failure":  {script("a take /x; b take /x; c take /x/"), Fail, "look like one"},

		"no contention":             {inTurn, Inconclusive, alone},
		"one process":               {logged("a", 20, 50), Inconclusive, alone},
		"an unknown time key":       {retimed(overlap, `"at":{"n":$1}`), Inconclusive, alone},
		"two busy hosts, untimed":   {retimed(host("a", 20)+host("b", 22), `"at":$1`), Inconclusive, "no process spans lines 6 and 7"},
		"two busy hosts, two units": {host("a", 1798900001) + host("b", 1798900002000), Fail, ""},
		"two busy stopwatches":      {host("a", 20) + host("b", 22000), Inconclusive, "no process spans lines 6 and 7"},
		"two busy hosts in turn":    {host("a", 20) + host("b", 40), Pass, ""},
		"beside real time":          {contended(retimed(inTurn, `"time":$1,"ts":-$1`)), Pass, ""},

		"a pass on a tie":    {contended(retimed(overlap, `"time":7`)), Pass, `lines 3 and 6 have the same "time"`},
		"a tie between logs": {logged("b", 30, 40) + logged("a", 20, 30), Pass, "lines 2 and 7 have the same time"},
		"a failure on a tie": {retimed(script("a take; b take; a leave"), `"time":7`), Fail, `lines 4 and 5 have the same "time"`},
		"tokens on a tie":    {retimed(script("a take token=2; a expire; b take token=1"), `"time":7`), Fail, "lines 2 and 5"},
		"a harmless tie":     {contended(retimed(script("a take shared; a leave; b take shared"), `"time":7`)), Pass, ""},
		"a plain failure":    {overlap, Fail, ""},

		"a token on the invoke": {script("a acquire:invoke token=9; a acquire:ok; a leave; b acquire:invoke token=3; b acquire:ok"), Inconclusive, `only as "token"`},
		"fencing_token":         {script("a acquire:invoke; a acquire:ok fencing_token=9; a leave; b take token=3"), Fail, ""},
		"stray tokens fall":     {contended(script("a take lockToken=2; a leave; b take lockToken=1")), Inconclusive, "token 1, after a held it with token 2 (lines 2 and 6)"},
		"stray tokens rise":     {contended(script("a take lockToken=1; a leave; b take lockToken=2")), Pass, ""},
		"results fall":          {contended(script("a acquire:invoke; a acquire:ok value=2; a leave; b acquire:invoke; b acquire:ok value=1")), Inconclusive, "if those numbers are tokens"},
		"a constant result":     {contended(script("a acquire:invoke; a acquire:ok value=1; a leave; b acquire:invoke; b acquire:ok value=1")), Pass, ""},
		"tokens fall":           {script("a take token=9; a leave; b take token=3"), Fail, ""},

		"an ok that says false":   {script("a take; b acquire:invoke; b acquire:ok mine=False"), Fail, `line 4 is an acquire's ok with "mine":"False"`},
		"an ok with a false part": {script("a take; b acquire:invoke") + `{"time":5e9,"process":"b","type":"ok","f":"acquire","value":{"n":1,"got":false}}`, Fail, `with "got":false`},
		"an ok with an error":     {script("a take; b acquire:invoke; b acquire:ok error=timeout"), Fail, `with an "error"`},

		"a late expiry":            {script("a take session=1; b take; a leave; z expire session=1"), Fail, "3.000000s later, at line 7, so this may be a stale overlap"},
		"a late, nameless expiry":  {script("a take; b take; a expire"), Fail, "logged late"},
		"another session's expiry": {script("a take session=1; b take; a expire session=2; b expire"), Fail, ""},
		"a later hold's expiry":    {script("a take; b take; a leave; b leave; a take; a expire"), Fail, ""},
	} {
		j := audit(t, tc.file)
		doubts := j.Survey.Doubts
		if v, _, _ := j.Verdict(""); v != tc.verdict || (tc.doubt == "") != (doubts == nil) || !strings.Contains(fmt.Sprint(doubts), tc.doubt) {
			t.Errorf("%s: got %s %v, want %s %q", name, v, doubts, tc.verdict, tc.doubt)
		}
	}
}

func TestStrayTokensLeaveExclusionAlone(t *testing.T) {
	if v, _, reason := audit(t, contended(script("a take lock_token=2; a leave; b take lock_token=1"))).Verdict(Exclusion); v != Pass {
		t.Errorf("got %s: %s", v, reason)
	}
}

func TestSurvey(t *testing.T) {
	got := audit(t, script("a take /x token=1 session=1; a take /x session=1; b acquire:invoke /x; a lost; b acquire:ok; b take /y; c read:invoke; c read:ok; nemesis lock")).Survey
	want := &Survey{Processes: 2, Locks: 2, CommonLocks: 1, Reentries: 1, Tokens: 1, Ignored: map[Func]int{"read": 2, "lock": 1}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestForeignVerbs(t *testing.T) {
	for meant, verbs := range map[Func]string{
		Acquire: "lock tryLock try_acquire try-lock! RLock acquire_lock lockInterruptibly",
		Release: "unlock RUnlock release_lock",
	} {
		for verb := range strings.FieldsSeq(verbs) {
			if _, err := historyfile.Read("h", strings.NewReader(script("a take; b "+verb+":invoke"))); err == nil ||
				!strings.Contains(err.Error(), fmt.Sprintf("h:3: unknown f %q; did you mean %q?", verb, meant)) {
				t.Errorf("%s: got %v", verb, err)
			}
		}
	}
	ignored := audit(t, script("a read; a write; a block; a clock; a lock-status; a acquire-connection")).Survey.Ignored
	if len(ignored) != 6 {
		t.Errorf("got %v", slices.Collect(maps.Keys(ignored)))
	}
}
