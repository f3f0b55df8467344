//go:build unix

package cmd_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// busyHistory describes a file in which 200 clients all ask for a lock, and then have it in turn, round after round.
type busyHistory struct {
	operations, locks int
	// together is how many hold at once: as readers, or with that many permits.
	together int
	readers  bool
	// illegalAt is the share of the rounds, in percent, after which all hold at once; zero is never.
	illegalAt  int
	edn, piped bool
}

func (h busyHistory) write(out *bufio.Writer) {
	const clients = 200
	line, shared, permits, held := `{"time":%d,"process":"c%d","type":%q,"f":%q,"lock":"/locks/%d"%s}`, `,"mode":"shared"`, `,"permits":%d`, `,"token":%d,"session":"s%d"`
	if h.edn {
		line, shared, permits, held = `{:time %d, :process %d, :type :%s, :f :%s, :value nil, :lock "/locks/%d"%s}`, ", :mode :shared", ", :permits %d", `, :token %d, :session "s%d"`
	}
	now, rounds := int64(1_800_000_000e9), h.operations/2/clients
	for round := range rounds {
		together, illegal := h.together, h.illegalAt > 0 && round == (rounds-1)*h.illegalAt/100
		if illegal {
			together = clients
		}
		emit := func(first, end int, kind, f string) {
			for client := first; client < end; client++ {
				turn, more := round*clients+client, ""
				switch {
				case kind == "ok" && f == "acquire":
					more = fmt.Sprintf(held, turn, round/10*clients+client)
				case kind == "ok":
				case h.readers && client >= h.together:
					more = shared
				case !h.readers && h.together > 1 && f == "acquire":
					more = fmt.Sprintf(permits, h.together)
				}
				if now += 12_345; illegal {
					turn = 0
				}
				_, _ = fmt.Fprintf(out, line+"\n", now, client, kind, f, turn*7919%h.locks, more) // Flush has the error
			}
		}
		emit(0, clients, "invoke", "acquire")
		for first, size := 0, 0; first < clients; first += size {
			if size = together; h.readers && first < h.together && !illegal {
				size = 1
			}
			emit(first, first+size, "ok", "acquire")
			emit(first, first+size, "invoke", "release")
			emit(first, first+size, "ok", "release")
		}
	}
}

// BenchmarkCheck measures the whole process, from reading the file to saving a failure's page.
func BenchmarkCheck(b *testing.B) {
	const million = 1_000_000
	for _, tc := range []struct {
		name string
		busyHistory
	}{
		{"mutex-100k", busyHistory{operations: million / 10, locks: 1, together: 1}},
		{"mutex", busyHistory{operations: million, locks: 1, together: 1}},
		{"mutex-3M", busyHistory{operations: 3 * million, locks: 1, together: 1}},
		{"read-write", busyHistory{operations: million, locks: 1, together: 20, readers: true}},
		{"semaphore", busyHistory{operations: million, locks: 1, together: 50}},
		{"read-write-illegal-early", busyHistory{operations: million, locks: 1, together: 20, readers: true, illegalAt: 1}},
		{"semaphore-illegal-late", busyHistory{operations: million, locks: 1, together: 50, illegalAt: 100}},
		{"edn", busyHistory{operations: million, locks: 1, together: 1, edn: true}},
		{"edn-illegal-late", busyHistory{operations: million, locks: 1, together: 1, edn: true, illegalAt: 100}},
		{"100k-locks-illegal-late", busyHistory{operations: million, locks: 100_003, together: 1, illegalAt: 100}},
		{"mutex-piped", busyHistory{operations: million, locks: 1, together: 1, piped: true}},
		{"100k-locks-illegal-late-piped", busyHistory{operations: million, locks: 100_003, together: 1, illegalAt: 100, piped: true}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			dir := b.TempDir()
			file, err := os.Create(filepath.Join(dir, "history"))
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { _ = file.Close() })
			out := bufio.NewWriter(file)
			if tc.write(out); out.Flush() != nil {
				b.Fatal("cannot write", file.Name())
			}
			var seconds, peak float64
			for b.Loop() {
				check := exec.CommandContext(b.Context(), "zksim", "check", file.Name(), "--out", dir)
				if tc.piped { // exec makes a pipe for any reader but a file
					check.Args[2], check.Stdin = "-", io.NewSectionReader(file, 0, math.MaxInt64)
				}
				if output, _ := check.CombinedOutput(); check.ProcessState.ExitCode() != min(tc.illegalAt, 1) {
					b.Fatalf("%s", output)
				}
				seconds += (check.ProcessState.UserTime() + check.ProcessState.SystemTime()).Seconds()
				peak = max(peak, float64(check.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
			}
			if runtime.GOOS != "darwin" { // which counts in bytes
				peak *= 1024
			}
			b.ReportMetric(seconds/float64(b.N), "CPU-s/op")
			b.ReportMetric(peak/1e6, "peak-MB")
		})
	}
}
