package engine

import "github.com/zksim/zksim/internal/zk/znode"

// digest is a running hash of what happens in a run. It is the same on every
// machine, which hash/maphash is not.
type digest uint64

func (d *digest) add(value uint64) {
	mixed := (uint64(*d) ^ value) * 0x9e3779b97f4a7c15
	*d = digest(mixed ^ mixed>>32)
}

func (d *digest) addRequest(request *znode.Request) {
	d.add(uint64(request.Op) | uint64(uint8(request.Flags))<<8 | uint64(uint32(request.Version))<<32)
	d.addText(request.Path)
	if len(request.Data) > 0 {
		d.addText(string(request.Data))
	}
	for i := range request.Ops {
		d.addRequest(&request.Ops[i])
	}
}

func (d *digest) addText(text string) {
	for ; len(text) >= 8; text = text[8:] {
		d.add(uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
			uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56)
	}
	tail := uint64(len(text))
	for i := range len(text) {
		tail = tail<<8 | uint64(text[i])
	}
	d.add(tail)
}
