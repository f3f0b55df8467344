package driver

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

type commands struct {
	strings.Builder
	io.Closer
}

// listening is a process with no program behind it, whose client k1 is heard.
func listening() (p *process, heard *[]string) {
	p, heard = newProcess(&Program{Name: "p", renamed: map[string]string{"Lock.java": "my lock.java"}}), new([]string)
	p.input = &commands{}
	p.listeners["k1"] = func(r Remark) { *heard = append(*heard, r.Sentence()) }
	return p, heard
}

func TestOnlyTheUsersOwnOutputIsTold(t *testing.T) {
	for line, want := range map[string]string{
		`log k1 hello`:                  `prints "hello"`,
		`log k1 a\\n\nmy file.js:3 own`: `prints "a\\n" (my file.js:3)`,
		`log k1 hello\nPrintStream.java:1 java.io.PrintStream\nLock.java:7 Lock`:                              `prints "hello" (my lock.java:7)`,
		`log k1 INFO\nLog.java:1 org.slf4j.Log\nZooKeeper.java:2 org.apache.zookeeper.ZooKeeper\nA.java:7 A`:  "",
		`log k1 INFO\nAppender.java:1 org.apache.log4j.Appender\nThread.java:2 java.lang.Thread`:              "",
		"log k1 \tat A.lock(A.java:7)\\nA.java:9 A":                                                           "",
		`log k1   File "a.py", line 3, in lock\na.py:4 a`:                                                     "",
		`thrown k1 NoNode\nZooKeeper.java:2 org.apache.zookeeper.ZooKeeper\nA.java:7 A`:                       "has a thread die of NoNode (A.java:7)",
		`thrown k1 Closed\nClientCnxn.java:2 org.apache.zookeeper.ClientCnxn\nThread.java:2 java.lang.Thread`: "",
		`log k2 of another client`: "",
		`not of the protocol`:      "",
	} {
		p, heard := listening()
		if p.take(line); strings.Join(*heard, "|") != want {
			t.Errorf("%s is told as %q, want %q", line, *heard, want)
		}
	}
}

func TestAClientsCommandsComeBetweenNewAndClose(t *testing.T) {
	p, _ := listening()
	p.die(io.EOF) // so that no call waits for its answer
	pool := &Pool{processes: []*process{p}}
	early, usual := pool.NewClient(nil), pool.NewClient(nil)
	early.Close()
	if err := early.Make([]string{"a:1"}, 0, "c1"); !errors.Is(err, errClosed) {
		t.Errorf("a closed client is made, with the error %v", err)
	}
	_ = usual.Make([]string{"a:1", "b:2"}, 2e9, "c2")
	usual.Close()
	usual.Held()
	usual.Close()
	if got := p.input.(*commands).String(); got != "1 new k2 a:1,b:2 2000 c2\n2 close k2\n" {
		t.Errorf("the commands are %q", got)
	}
}

// FuzzOutput checks that nothing that a program prints can block or crash the reader, and that it does not matter how the pipe divides it.
func FuzzOutput(f *testing.F) {
	f.Add("zksim 1 lock unlock close\r\n1 ok\n1 ok\nlog k1 a\\nb:1 c\n", uint8(3))
	f.Add("zksim 1\nzksim 1\nzksim 2\nzksim\n\n1 error\n0 error \\n \\n:\nthrown k1 \xff\\n\n", uint8(0))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		read := func(size int) []string {
			p, heard := listening()
			answered, w := p.send("lock", "k1"), &lineWriter{take: p.take}
			for piece := range slices.Chunk([]byte(output), size) {
				if n, err := w.Write(piece); n != len(piece) || err != nil {
					t.Fatal(n, err)
				}
			}
			if len(answered)+len(p.pending) != 1 {
				t.Fatal("the command is neither answered nor pending")
			}
			if slices.ContainsFunc(p.tail, func(line string) bool { return !utf8.ValidString(line) }) {
				t.Fatalf("it keeps %q", p.tail)
			}
			return slices.Concat(*heard, p.tail, p.offers)
		}
		if whole, pieces := read(len(output)+1), read(int(size)+1); !slices.Equal(whole, pieces) {
			t.Errorf("whole, it gives %q, and in pieces %q", whole, pieces)
		}
	})
}
