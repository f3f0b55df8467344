// Package jute is ZooKeeper's client protocol, for both ends of a connection.
// Each record is described once, by a method that a codec runs in either direction.
package jute

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxRequest is the longest packet that a server accepts: jute.maxbuffer's default.
const MaxRequest = 1<<20 - 1

// ErrGarbled is wrapped by the error for a packet that is not ZooKeeper's.
var ErrGarbled = errors.New("not a ZooKeeper packet")

// ReadPacket reads a length, and returns the body that follows it.
func ReadPacket(r io.Reader, limit int) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	length, err := bodyLength(prefix[:], limit)
	if err != nil {
		return nil, err
	}
	body := make([]byte, length)
	_, err = io.ReadFull(r, body)
	return body, err
}

// CutPacket takes the body of a request off the front of a stream. It is nil until it is all there.
func CutPacket(stream []byte) (body, rest []byte, err error) {
	if len(stream) < 4 {
		return nil, stream, nil
	}
	length, err := bodyLength(stream, MaxRequest)
	if err != nil || len(stream) < 4+length {
		return nil, stream, err
	}
	return stream[4 : 4+length], stream[4+length:], nil
}

func bodyLength(prefix []byte, limit int) (int, error) {
	length := binary.BigEndian.Uint32(prefix)
	if int64(length) > int64(limit) {
		return 0, fmt.Errorf("%w: it claims to have %d bytes", ErrGarbled, length)
	}
	return int(length), nil
}

// codec writes values to buffer, or reads them from it. After an error it reads zeros.
type codec struct {
	buffer  []byte
	reading bool
	err     error
}

// encode appends a whole packet, with its length.
func encode(packet []byte, record func(*codec)) []byte {
	c := codec{buffer: append(packet, 0, 0, 0, 0)}
	record(&c)
	binary.BigEndian.PutUint32(c.buffer[len(packet):], uint32(len(c.buffer)-len(packet)-4))
	return c.buffer
}

// decode reads a packet's body. As in ZooKeeper, bytes after the record are ignored.
func decode(body []byte, record func(*codec)) error {
	c := codec{buffer: body, reading: true}
	record(&c)
	return c.err
}

func (c *codec) fail(why string) {
	c.buffer = nil
	if c.err == nil {
		c.err = fmt.Errorf("%w: %s", ErrGarbled, why)
	}
}

func (c *codec) take(n int) []byte {
	if n > len(c.buffer) {
		c.fail("it is cut off")
		return make([]byte, min(n, 8))
	}
	taken := c.buffer[:n]
	c.buffer = c.buffer[n:]
	return taken
}

func (c *codec) int(v *int32) {
	if c.reading {
		*v = int32(binary.BigEndian.Uint32(c.take(4)))
	} else {
		c.buffer = binary.BigEndian.AppendUint32(c.buffer, uint32(*v))
	}
}

func (c *codec) long(v *int64) {
	if c.reading {
		*v = int64(binary.BigEndian.Uint64(c.take(8)))
	} else {
		c.buffer = binary.BigEndian.AppendUint64(c.buffer, uint64(*v))
	}
}

func (c *codec) bool(v *bool) {
	switch {
	case c.reading:
		*v = c.take(1)[0] != 0
	case *v:
		c.buffer = append(c.buffer, 1)
	default:
		c.buffer = append(c.buffer, 0)
	}
}

// null is the length of a missing buffer, string or list.
const null = -1

// length reads or writes a count of things that each take at least size bytes. A count that
// the packet has no room for is refused before anything is allocated.
func (c *codec) length(n, size int) int {
	count := int32(n)
	c.int(&count)
	if c.reading && (count < null || int(count) > len(c.buffer)/size) {
		c.fail("a length in it is out of range")
		return 0
	}
	return int(count)
}

func (c *codec) bytes(v *[]byte) {
	n := len(*v)
	if *v == nil {
		n = null
	}
	n = c.length(n, 1)
	if !c.reading {
		c.buffer = append(c.buffer, *v...)
	} else if n != null {
		*v = append([]byte{}, c.take(n)...)
	}
}

func (c *codec) string(v *string) {
	if n := c.length(len(*v), 1); c.reading {
		*v = string(c.take(max(n, 0)))
	} else {
		c.buffer = append(c.buffer, *v...)
	}
}

func list[T any](c *codec, v *[]T, item func(*T)) {
	if n := c.length(len(*v), 4); c.reading && n > 0 {
		*v = slices.Grow(*v, n)[:n]
	}
	for i := range *v {
		item(&(*v)[i])
	}
}

func (c *codec) strings(v *[]string) { list(c, v, c.string) }
