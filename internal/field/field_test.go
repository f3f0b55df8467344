package field_test

import (
	"cmp"
	"testing"

	"github.com/zksim/zksim/internal/field"
)

func TestPaths(t *testing.T) {
	nested := func(n int) error {
		return field.In("plan", field.In("[1]", field.In("step", field.Within("nth", n, 1, 9))))
	}
	if err := cmp.Or(nested(1), nested(9)); err != nil {
		t.Errorf("the bounds are refused: %v", err)
	}
	const want = "plan[1].step.nth: must be from 1 to 9, not 10"
	if err := cmp.Or(nested(5), nested(10), nested(0)); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
