package gozk

import (
	"errors"
	"io"
	"testing"

	"github.com/go-zookeeper/zk"
)

func TestOnlyDefiniteErrorsAreRefusals(t *testing.T) {
	for err, want := range map[error]bool{
		zk.ErrNoAuth: true, errors.New("unknown error: -125"): true, errors.New("unknown error: -4"): false,
		zk.ErrConnectionClosed: false, zk.ErrClosing: false, zk.ErrSessionExpired: false, io.ErrClosedPipe: false,
	} {
		if got := refused(err); got != want {
			t.Errorf("refused(%v) = %v", err, got)
		}
	}
}

func TestCodesThatGoZookeeperLacksAreNamed(t *testing.T) {
	for text, name := range map[string]string{"unknown error: -120": "EphemeralOnLocalSession", "unknown error: -127": "ThrottledOp"} {
		if got := named(errors.New(text)).Error(); got != text+" ("+name+")" {
			t.Errorf("%s is called %s", text, got)
		}
	}
}
