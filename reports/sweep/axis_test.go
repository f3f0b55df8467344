package sweep

import (
	"fmt"
	"math"
	"testing"

	"github.com/zksim/zksim/recipes/scenario"
)

func TestNamesAreSetSoThatTheyDoNotCollide(t *testing.T) {
	var many []string
	for i := range 50 {
		many = append(many, fmt.Sprint("site", i))
	}
	const long = "frankfurt+frankfurt+amsterdam+amsterdam+virginia"
	for _, c := range []struct {
		names   []string
		degrees float64
		first   string
	}{
		{[]string{"london+paris", "ohio"}, 0, "london\n+paris"},
		{[]string{"ohio", "paris", "rome", "london", "johannesburg"}, 45, "ohio"},
		{[]string{long, "frankfurt+frankfurt+virginia+amsterdam+virginia", "a", "b", "c"}, 90, long},
		{many, 90, "site0"},
	} {
		f := figure{x: newXAxis(scenario.Axis{Values: c.names}), rows: [][]panel{make([]panel, 3)}}
		width, _ := f.size()
		x := panel{}.plot(f.x, width/3).X
		if got := math.Round(x.Tick.Label.Rotation * 180 / math.Pi); got != c.degrees || float64(width/3-yAxisWidth) < 10*float64(len(c.names)) {
			t.Errorf("%v are turned by %v degrees, in a figure %v wide", c.names, got, width)
		}
		if got := x.Tick.Marker.Ticks(x.Min, x.Max)[0].Label; got != c.first {
			t.Errorf("the first is %q, want %q", got, c.first)
		}
	}
}

func TestALongTitleStaysUnderItsOwnPanel(t *testing.T) {
	x := panel{}.plot(newXAxis(scenario.Axis{Label: "Time between a machine's failures (days)", Numbers: []float64{1, 10, 100}}), 240).X
	if want := "Time between a machine's\nfailures (days), log scale"; x.Label.Text != want {
		t.Errorf("got %q", x.Label.Text)
	}
}
