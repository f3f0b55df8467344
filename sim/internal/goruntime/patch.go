// Package goruntime patches Go's runtime, and packages sync, net, os and os/signal, for a test process, and is the way to what the patch adds.
//
// With the patch, a goroutine of a synctest bubble takes its scheduling, select and map order from a seed. Virtual time passes while it waits for a mutex,
// its dials go to its owner, and so does a panic that would end the process. The toolchain's own files stay as they are, since the patch is a build overlay.
package goruntime

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed added
var added embed.FS

// edit replaces a piece of source, which must occur once in its file unless it is in repeated. In the replacement, $0 stands for that piece.
type edit struct{ file, piece, replacement string }

var edits = []edit{
	// Goroutines and timers belong to groups.
	{"runtime/runtime2.go", "\tbubble  *synctestBubble\n", "sim *simGroup; simParked uint64; $0"},
	{"runtime/proc.go", "newg.bubble = callergp.bubble", "$0; newg.sim = callergp.sim"},
	{"runtime/time.go", "\trand    uint32 ", "sim *simGroup; $0"},
	{"runtime/time.go", "\tt.modify(when, period, f, arg, 0)\n", "t.sim = getg().sim; $0"},
	{"runtime/time.go", "gp.bubble = bubble\n", "gp.sim = t.sim; $0"},

	// Randomness comes from the group. Outside a run maps have a fixed order, so that every process sets its test up alike.
	{"runtime/rand.go", "func rand() uint64 {", "$0 if group := simGroupOf(getg()); group != nil { return simNext(&group.values) }"},
	{"runtime/rand.go", "func maps_rand() uint64 {", "$0 if !SimInRun() { return 1 }"},
	{"runtime/alg.go", "hashkey[i] = uintptr(bootstrapRand())", "seed := uint64(i); hashkey[i] = uintptr(simNext(&seed))"},
	{"runtime/alg.go", "key[i] = bootstrapRand()", "seed := uint64(i); key[i] = simNext(&seed)"},
	{"runtime/select.go", "cheaprandn(uint32(norder + 1))", "simOrder() % uint32(norder + 1)"},
	{"runtime/time.go", "t.rand = cheaprand()", "t.rand = simOrder()"},
	{"runtime/proc.go", "func runqput(pp *p, gp *g, next bool) {", "$0 if simEnqueue(pp, gp) { return }"},

	// Real time has no say in the order: not by preemption, a slow system call, the global queue or a starving mutex.
	{"runtime/proc.go", "\t\tsysretake := false\n", "if sim.on && pd.schedtick == pp.schedtick && now-pd.schedwhen < simSlice { continue }; $0"},
	{"runtime/proc.go", "\t\t// Drop allpLock so we can take sched.lock.\n", "if sim.on && !sysretake { continue }; $0"},
	{"runtime/proc.go", "if preempted && sched.gcwaiting.Load() {", "if preempted && sched.gcwaiting.Load() || !preempted && simGroupOf(gp) != nil {"},
	{"runtime/sema.go", "func internal_sync_nanotime() int64 {", "$0 if bubble := getg().bubble; bubble != nil { return bubble.now }"},

	// A goroutine may give way before it takes a mutex, so that another can come between two of its critical sections.
	{"sync/mutex.go", "func (m *Mutex) Lock() {", "$0 simMayYield();"},
	{"sync/rwmutex.go", "func (rw *RWMutex) RLock() {", "$0 simMayYield();"},

	// A loop that polls channels gives way after so many turns.
	{"runtime/select.go", "nsends, nrecvs int, block bool) (int, bool) {", "$0 simPoll();"},
	{"runtime/chan.go", "func selectnbrecv(elem unsafe.Pointer, c *hchan) (selected, received bool) {", "$0 simPoll();"},

	// It is known when each goroutine blocked, and who wakes it.
	{"runtime/proc.go", "\tmp.waitlock = lock\n", "sim.polls = 0; sim.parks++; gp.simParked = sim.parks; $0"},
	{"runtime/proc.go", "func ready(gp *g, traceskip int, next bool) {", "$0 simNoteWaking(gp)"},

	// A channel may outlive its run, as that of a context does which the first run happened to ask for it.
	{"runtime/chan.go", `fatal("send on synctest channel from outside bubble")`, "c.bubble = nil"},
	{"runtime/chan.go", `fatal("receive on synctest channel from outside bubble")`, "c.bubble = nil"},
	{"runtime/chan.go", `fatal("close of synctest channel from outside bubble")`, "c.bubble = nil"},
	{"runtime/select.go", `fatal("select on synctest channel from outside bubble")`, "cas.c.bubble = nil; allSynctest = false"},

	// What would end the process ends one client.
	{"runtime/panic.go", "\tfatalpanic(&p)   //", "simDie(e, 0); $0"},
	{"runtime/panic.go", "func sync_fatal(s string) {", "$0 simDie(s, 0)"},
	{"runtime/panic.go", "func internal_sync_fatal(s string) {", "$0 simDie(s, 0)"},
	{"runtime/proc.go", "func os_beforeExit(exitCode int) {", "$0 simDie(nil, exitCode)"},

	// Each client is a process on a host of its own, since a lock may tell its rivals apart by that.
	{"os/exec.go", "func Getpid() int {", "$0 if process, ok := simProcessOfCaller(); ok { return process.Getpid() };"},
	{"os/sys.go", "func Hostname() (name string, err error) {", "$0 if process, ok := simProcessOfCaller(); ok { return process.Hostname(), nil }"},

	// A client is sent no signal, and to listen for one would stop virtual time.
	{"os/signal/signal.go", "func Notify(c chan<- os.Signal, sig ...os.Signal) {", "$0 if simIgnoresSignals() { return }"},

	// These only save time: the one processor is never idle while it runs something, and go-zookeeper's buffers are used again.
	{"runtime/proc.go", "func wakep() {", "$0 if sim.on && getg().m.p != 0 { return }"},
	{"runtime/slice.go", "\treturn mallocgc(mem, et, true)\n", "if simRecycles(et, mem) { return simNewBuffer() }; $0"},

	// No dial of a run reaches a real socket.
	{
		"net/dial.go", "func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {",
		"$0 if dialer, ok := simDialerOfCaller(); ok { return dialer.DialContext(ctx, network, address) }",
	},
	{"net/sock_posix.go", "\ts, err := sysSocket(family, sotype, proto)\n", "if simForbidsSockets() { return nil, errSimSocket }; $0"},
}

// repeated are the pieces that occur twice.
var repeated = []string{`fatal("send on synctest channel from outside bubble")`, `fatal("receive on synctest channel from outside bubble")`}

// WriteOverlay writes patched copies of a toolchain's sources into dir, and returns the file to give to go's flag -overlay.
// It fails unless it recognises every place that it changes. No line moves, so stack traces stay true.
// The overlay also has the files that are replaced already.
func WriteOverlay(goroot, dir string, replaced map[string]string) (string, error) {
	sources := map[string]string{}
	for _, pkg := range []string{"runtime", "sync", "net", "os", "os/signal"} {
		text, err := added.ReadFile("added/" + filepath.Base(pkg) + ".go.txt")
		if err != nil {
			return "", err
		}
		sources[pkg+"/zksim.go"] = string(text)
	}
	for _, e := range edits {
		if sources[e.file] == "" {
			text, err := os.ReadFile(filepath.Join(goroot, "src", e.file))
			if err != nil {
				return "", err
			}
			sources[e.file] = string(text)
		}
		want := 1
		if slices.Contains(repeated, e.piece) {
			want = 2
		}
		if count := strings.Count(sources[e.file], e.piece); count != want {
			return "", fmt.Errorf("zksim does not recognise this Go's %s: it has %q %d times, and not %d", e.file, strings.TrimSpace(e.piece), count, want)
		}
		sources[e.file] = strings.ReplaceAll(sources[e.file], e.piece, strings.ReplaceAll(e.replacement, "$0", e.piece))
	}

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	maps.Copy(overlay.Replace, replaced)
	for file, text := range sources {
		copied := filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		overlay.Replace[filepath.Join(goroot, "src", file)] = copied
		if err := os.WriteFile(copied, []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}
