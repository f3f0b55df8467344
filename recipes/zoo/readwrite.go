package zoo

import (
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// readWrite is a correct read-write lock: two queue locks on one directory.
type readWrite struct {
	bare
	writer, reader *lock
}

const readMarker, writeMarker = "-read-", "-write-"

func readName(c recipes.Client) string  { return c.GUID() + readMarker }
func writeName(c recipes.Client) string { return c.GUID() + writeMarker }

func newReadWrite(writer *lock) *readWrite {
	reader := &lock{steps: correctSteps(), c: writer.c, dir: writer.dir}
	writer.name, reader.name, reader.order = writeName, readName, writerAhead
	return &readWrite{bare{writer}, writer, reader}
}

func (l *readWrite) Reader() recipes.Lock { return bare{l.reader} }

func writerAhead(names []string, own string) recipes.Answer {
	return recipes.Predecessor(names, own, func(name string) string {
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
	l.reader.variant, l.reader.advance = l.writer, advanceBesideWriter
	if !flawed {
		l.reader.enqueue = enqueueBesideWriter
	}
}

func enqueueBesideWriter(reader *lock, limit recipes.Limit) error {
	writer := reader.variant.(*lock)
	if writer.holds == 0 {
		return enqueue(reader, limit)
	}
	return reader.create(znode.SequenceDigits(writer.node.Path), zk.FlagEphemeral)
}

func advanceBesideWriter(reader *lock, limit recipes.Limit) (bool, error) {
	switch writer := reader.variant.(*lock); {
	case writer.holds == 0:
		return advance(reader, limit)
	case writer.Lost().Fired():
		return false, locks.ErrLost
	default:
		return true, nil
	}
}
