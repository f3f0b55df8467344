package testprocess

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// variable tells a child its assignment.
const variable = "ZKSIM_CHILD"

type assignment struct {
	Check Check
	// Dir has the socket and the output.
	Dir string
}

func socketIn(dir string) string { return filepath.Join(dir, "s") }
func outputIn(dir string) string { return filepath.Join(dir, "output") }

// assigned is nil unless this is a child. A process that the child starts in its turn is not one.
var assigned = func() (a *assignment) {
	if text, isChild := os.LookupEnv(variable); isChild {
		exitOn(json.Unmarshal([]byte(text), &a))
		exitOn(os.Unsetenv(variable))
	}
	return a
}()

// IsChild reports whether this process only works for another. It should then skip every check but its own.
func IsChild() bool { return assigned != nil }

// IsAssigned reports whether this process is a child that was started for the check.
func (c Check) IsAssigned() bool {
	c.Number = 0
	return IsChild() && c == assigned.Check
}

// Parent is a child's way to its parent. The child exits once that has gone.
type Parent struct{ messages }

// Connect is for a child that has come to its check.
func Connect() *Parent {
	conn, err := net.Dial("unix", socketIn(assigned.Dir))
	exitOn(err)
	return &Parent{newMessages(conn)}
}

// Receive fills in the parent's next message.
func (p *Parent) Receive(message any) { exitOn(p.decoder.Decode(message)) }

// Send answers it.
func (p *Parent) Send(message any) {
	flushInputs()
	exitOn(p.encoder.Encode(message))
}

// ForgetOutput drops what the child has printed so far.
func (p *Parent) ForgetOutput() { _ = os.Stdout.Truncate(0) } // at worst there is more to read

// Output is the end of what it has printed since.
func (p *Parent) Output() string { return tailOf(outputIn(assigned.Dir), 1<<20) }

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "zksim:", err)
		os.Exit(2)
	}
}

type messages struct {
	encoder *json.Encoder
	decoder *json.Decoder
}

func newMessages(conn net.Conn) messages {
	return messages{json.NewEncoder(conn), json.NewDecoder(conn)}
}

func tailOf(file string, most int) string {
	text, _ := os.ReadFile(file) // a child that has printed nothing needs no error
	return string(text[max(len(text)-most, 0):])
}
