package cmd_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// serving starts zksim serve on a scenario. stop signals it, and returns the rest of its output and its errors.
// A script cannot do this, since it has to wait for what is printed.
func serving(t *testing.T, scenario string, args ...string) (output *bufio.Reader, stop func(os.Signal) (string, string)) {
	var complaints strings.Builder
	serve := exec.CommandContext(t.Context(), "zksim", append([]string{"serve", "-", "--port", "0"}, args...)...)
	serve.Stdin, serve.Stderr = strings.NewReader(scenario), &complaints
	pipe, err := serve.StdoutPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	output = bufio.NewReader(pipe)
	return output, func(signal os.Signal) (string, string) {
		_ = serve.Process.Signal(signal) // Wait says if it has ended by itself
		rest, _ := io.ReadAll(output)
		if err := serve.Wait(); err != nil {
			t.Errorf("%v: %s", err, &complaints)
		}
		return string(rest), complaints.String()
	}
}

func TestServePrintsItsAddressesAndFaults(t *testing.T) {
	output, stop := serving(t, "plan: [{kind: crash-server, servers: leader, for: 1h}, {kind: drop, client: 7}]")
	for _, want := range []string{
		`^(127\.0\.0\.1:\d+[,\n]){3}$`, `^  0\.000000s  !! +crash of s3, for 1h`, `^  0\.\d+s  s2 +is elected leader of epoch 2\n`,
	} {
		if line, _ := output.ReadString('\n'); !regexp.MustCompile(want).MatchString(line) {
			t.Errorf("got %q, want %s", line, want)
		}
	}
	if rest, complaints := stop(os.Interrupt); rest != "faults: drop 0, crash-server 1\n" || complaints != "" {
		t.Errorf("it ends with %q and %q", rest, complaints)
	}
}

func TestServePrintsOneObjectAndRefusesATakenPort(t *testing.T) {
	output, stop := serving(t, "servers: 5", "--servers", "1", "--json", "--trace")
	var object struct {
		Connect   string
		Addresses []string
	}
	if err := json.NewDecoder(output).Decode(&object); err != nil || len(object.Addresses) != 1 || object.Connect != object.Addresses[0] {
		t.Fatalf("got %+v and error %v", object, err)
	}
	_, port, _ := net.SplitHostPort(object.Connect)
	second := exec.CommandContext(t.Context(), "zksim", "serve", "--servers", "1", "--port", port)
	complaint, _ := second.CombinedOutput()
	if code := second.ProcessState.ExitCode(); code != 4 || !regexp.MustCompile(port+`.*in use.*--port`).Match(complaint) {
		t.Errorf("a second server on the port exits with %d: %s", code, complaint)
	}
	if rest, log := stop(syscall.SIGTERM); strings.TrimSpace(rest) != "" || !regexp.MustCompile(`(?s)LEADING.*faults: none\n$`).MatchString(log) {
		t.Errorf("it ends with %q and %q", rest, log)
	}
}

func TestServeCountsTheFaultsThatItWasTold(t *testing.T) {
	output, stop := serving(t, "servers: 3", "--control", "0", "--json")
	var object struct{ Control string }
	if err := json.NewDecoder(output).Decode(&object); err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", object.Control)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	for _, command := range []string{"stop 1", "start 1", "stop 1", "cut 2 silently"} {
		_, _ = io.WriteString(conn, command+"\n") // if this fails, there is no answer
		if answer, err := bufio.NewReader(conn).ReadString('\n'); answer != "ok\n" {
			t.Fatalf("%s gets %q and error %v", command, answer, err)
		}
	}
	if _, log := stop(os.Interrupt); !strings.HasSuffix(log, "faults: crash-server 2, partition 1\n") {
		t.Errorf("the log is %q", log)
	}
}
