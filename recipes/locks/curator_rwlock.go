package locks

import (
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/internal/queue"
)

const curatorRead, curatorWrite = "__READ__", "__WRIT__"

// CuratorReadWrite is Curator's InterProcessReadWriteLock, with the downgrade
// as repaired in 5.5.0.
func CuratorReadWrite() recipes.Recipe {
	return recipes.Recipe{
		Name: "curator-rwlock", Summary: "Curator's InterProcessReadWriteLock", Profile: recipes.Curator,
		Reentrant: true, Timed: true, Cancellable: true, Fair: true, NoHerd: true, Downgrades: true,
		New: func(c recipes.Client, path string) (recipes.Lock, error) {
			writer := newCuratorMutex(c, path)
			writer.name, writer.rule = curatorWrite, curatorWriterRule
			return &curatorReadWrite{writer, &curatorReader{newCuratorMutex(c, path), writer}}, nil
		},
	}
}

type curatorReadWrite struct {
	*curatorMutex
	reader *curatorReader
}

func (l *curatorReadWrite) Reader() recipes.Lock { return l.reader }

type curatorReader struct {
	*curatorMutex
	writer *curatorMutex
}

func (l *curatorReader) Acquire(limit recipes.Limit) error {
	l.name, l.flags, l.rule = curatorRead, zk.FlagEphemeralSequential, curatorReaderRule
	if l.writer.count > 0 {
		// The writer reads at once, and with its own number, so that no other writer comes between.
		l.name, l.flags = curatorRead+curatorQueueKey(l.writer.node), zk.FlagEphemeral
		l.rule = waitForNobody
	}
	return l.curatorMutex.Acquire(limit)
}

func waitForNobody([]string, string) recipes.Answer { return recipes.Answer{} }

func curatorQueueKey(name string) string {
	return queue.TextAfter(curatorWrite, queue.TextAfter(curatorRead, name))
}

func curatorWriterRule(names []string, own string) recipes.Answer {
	return recipes.Predecessor(names, own, curatorQueueKey)
}

// curatorReaderRule waits for the first writer ahead, and not the nearest.
func curatorReaderRule(names []string, own string) recipes.Answer {
	if !slices.Contains(names, own) {
		return recipes.Answer{Missing: true}
	}
	var first, firstKey string
	for _, name := range names {
		if name != own && !strings.Contains(name, curatorWrite) {
			continue
		}
		// Of equal keys, the library's stable sort puts first the one that is listed first.
		if key := curatorQueueKey(name); first == "" || key < firstKey {
			first, firstKey = name, key
		}
	}
	if first == own {
		return recipes.Answer{}
	}
	return recipes.Answer{Name: first}
}
