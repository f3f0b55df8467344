package jute

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Hello is the first packet of a client. A zero Session asks for a new one.
type Hello struct {
	Seen     znode.Zxid
	Timeout  time.Duration
	Session  znode.SessionID
	Password []byte
}

// Welcome answers a Hello. A zero Timeout says that the session has expired.
type Welcome struct {
	Timeout  time.Duration
	Session  znode.SessionID
	Password []byte
}

// Append adds the packet to packets.
func (h *Hello) Append(packets []byte) []byte { return encode(packets, h.record) }

// Decode reads a packet's body.
func (h *Hello) Decode(body []byte) error { return decode(body, h.record) }

// Append adds the packet to packets.
func (w *Welcome) Append(packets []byte) []byte { return encode(packets, w.record) }

// Decode reads a packet's body.
func (w *Welcome) Decode(body []byte) error { return decode(body, w.record) }

func (h *Hello) record(c *codec) {
	c.protocolVersion()
	c.long((*int64)(&h.Seen))
	c.session(&h.Timeout, &h.Session, &h.Password)
}

func (w *Welcome) record(c *codec) {
	c.protocolVersion()
	c.session(&w.Timeout, &w.Session, &w.Password)
}

func (c *codec) protocolVersion() {
	var version int32
	c.int(&version)
	if version != 0 {
		c.fail("its protocol version is not 0")
	}
}

func (c *codec) session(timeout *time.Duration, id *znode.SessionID, password *[]byte) {
	milliseconds := int32(timeout.Milliseconds())
	c.int(&milliseconds)
	if c.reading {
		*timeout = time.Duration(milliseconds) * time.Millisecond
	}
	c.long((*int64)(id))
	c.bytes(password)
	if !c.reading { // older peers leave it out
		readOnly := false
		c.bool(&readOnly)
	}
}
