package zoo

import (
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

// readWrite is a correct read-write lock: two queue locks on one directory.
type readWrite struct {
	plain
	writer, reader *queue.Lock
}

const readMarker, writeMarker = "-read-", "-write-"

func readName(c recipes.Client) string  { return c.GUID() + readMarker }
func writeName(c recipes.Client) string { return c.GUID() + writeMarker }

func newReadWrite(writer *queue.Lock) *readWrite {
	reader := queue.Careful().New(writer.Client, writer.Dir)
	writer.Name, reader.Name, reader.Place = writeName, readName, writerAhead
	return &readWrite{plain{writer}, writer, reader}
}

func (l *readWrite) Reader() recipes.Lock { return plain{l.reader} }

func writerAhead(names []string, own string) recipes.Answer {
	return queue.Predecessor(names, own, func(name string) string {
		if name != own && !strings.Contains(name, writeMarker) {
			return ""
		}
		return znode.SequenceDigits(name)
	})
}

// lastWriter scans the writers until it meets the reader, which is not among them.
func lastWriter(names []string, own string) (last recipes.Answer) {
	last.Missing = !slices.Contains(names, own)
	for _, name := range names {
		if strings.Contains(name, writeMarker) && znode.SequenceDigits(name) > znode.SequenceDigits(last.Name) {
			last.Name = name
		}
	}
	return last
}

// allowDowngrade gives the writer the read lock at once. The read node has to
// take the write node's number; the flawed lock sends it to the back of the queue.
func (l *readWrite) allowDowngrade(flawed bool) {
	enqueue, advance := l.reader.Enqueue, l.reader.Advance
	l.reader.Enqueue = func(reader *queue.Lock, limit recipes.Limit) error {
		if l.writer.Depth == 0 || flawed {
			return enqueue(reader, limit)
		}
		return reader.Create(znode.SequenceDigits(l.writer.Claim.Path), zk.FlagEphemeral)
	}
	l.reader.Advance = func(reader *queue.Lock, limit recipes.Limit) (bool, error) {
		switch {
		case l.writer.Depth == 0:
			return advance(reader, limit)
		case l.writer.Lost().Fired():
			return false, queue.ErrLost
		default:
			return true, nil
		}
	}
}
