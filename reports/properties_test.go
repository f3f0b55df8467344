package reports

import (
	"testing"

	"github.com/zksim/zksim/history"
)

func TestEveryPropertyHasAMeaning(t *testing.T) {
	for _, property := range history.Properties() {
		if meanings[property] == "" {
			t.Errorf("no page can explain %s", property)
		}
	}
}
