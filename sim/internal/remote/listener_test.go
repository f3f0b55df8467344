package remote_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/mailbox"
	"github.com/zksim/zksim/sim/internal/remote"
)

func TestListenerCutsPacketsAndAnswersWords(t *testing.T) {
	loop := mailbox.New()
	go loop.Serve(t.Context().Done())
	echo := func(socket remote.Socket) func([]byte) {
		return func(body []byte) {
			if socket.Deliver(append(body, '|')); body == nil {
				socket.HangUp()
			}
		}
	}
	listener, err := remote.Listen(0, loop.Post, echo, func(word string) string { return word + "?" })
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for sent, want := range map[string]string{
		"\x00\x00\x00\x02ab\x00\x00\x00\x00\x00\x00\x00\x01c": "ab||c||",
		"\x00\x00\x00\x01a\x00\x00\x00\x02b":                  "a||",
		"\x00\x00\x00\x01a\x00\x10\x00\x00":                   "a||",
		"\x00\x00":                                            "",
		"ruok\n":                                              "ruok?",
	} {
		conn, err := net.Dial("tcp", listener.Address())
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = conn.Write([]byte(sent))
		_ = conn.(*net.TCPConn).CloseWrite()
		if got, err := io.ReadAll(conn); string(got) != want || err != nil {
			t.Errorf("%q is answered with %q and %v, want %q", sent, got, err, want)
		}
		_ = conn.Close()
	}
}
