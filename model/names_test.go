package model_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
)

// drawer writes a random name in the node, and holds if that is what it finds there. So equal names make two holders.
type drawer struct {
	base
	draw func(recipes.Client) string
}

func (l *drawer) Acquire(limit recipes.Limit) error {
	l.node = prize
	for own := l.draw(l.c); ; {
		_, _ = l.c.Create(prize, []byte(own), zk.FlagEphemeral)
		if data, _, _ := l.c.Get(prize); string(data) == own {
			return nil
		}
		if err := l.awaitRemoval(prize, limit); err != nil {
			return err
		}
	}
}

func namedBy(draw func(recipes.Client) string) searchtest.Search {
	return trial(2, history.Exclusion, recipes.Recipe{}, func(b base) recipes.Lock { return &drawer{b, draw} })
}

func letters(count int) func(recipes.Client) string {
	return func(c recipes.Client) (name string) {
		for range count {
			name += string(rune('a' + c.Rand(26)))
		}
		return name
	}
}

func TestWideDrawsDoNotCollide(t *testing.T) {
	for name, draw := range map[string]func(recipes.Client) string{
		"in decimal":         func(c recipes.Client) string { return fmt.Sprint(c.Rand(1 << 30)) },
		"their first digits": func(c recipes.Client) string { return fmt.Sprintf("%08X", c.Rand(1<<30))[:7] },
		"in base 64": func(c recipes.Client) string {
			return base64.StdEncoding.EncodeToString(binary.AppendVarint(nil, int64(c.Rand(1<<30))))
		},
		"in three parts": func(c recipes.Client) string { return fmt.Sprint(c.Rand(1000), c.Rand(1000), c.Rand(1000)) },
		"letter by letter, and used later": func(c recipes.Client) string {
			name := letters(16)(c)
			_ = c.Sync("/")
			return name
		},
	} {
		t.Run(name, func(t *testing.T) { mustProve(t, namedBy(draw)) })
	}
}

func TestNarrowDrawsCollide(t *testing.T) {
	mustRefute(t, namedBy(func(c recipes.Client) string { return fmt.Sprint(c.Rand(1000)) }), history.Exclusion)
	mustRefute(t, namedBy(letters(2)), history.Exclusion)
	mustRefute(t, namedBy(func(c recipes.Client) string { return fmt.Sprint(c.Rand(1<<30) % 2) }), history.Exclusion)
}

func TestAWideDrawThatIsNoNameHasSeveralValues(t *testing.T) {
	mustRefute(t, probing(recipes.Java, "none", func(c recipes.Client) error {
		if c.Rand(1<<30) > 1<<29+1<<28 {
			panic("the top quarter")
		}
		return nil
	}), history.Panic)
}
