package sweep_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports/sweep"
)

var keep = flag.String("keep", "", "a folder in which to keep the files, to look at them")

const script = `</text></svg><script>alert(1)</script>`

var (
	writeP50   = scenario.Metric{Quantity: scenario.WriteLatency, Percentile: 50}
	throughput = scenario.Metric{Quantity: scenario.Throughput}
	usual      = scenario.Quantities()[len(scenario.Yearly()):]
	awkward    = []string{"=1+1", "<img src=x>&", "a\x1b[2J\n\uffff\xff", "замок-锁", "x;@y", strings.Repeat("long-", 60) + "end"}
)

func numbers(name string, values ...float64) scenario.Axis {
	axis := scenario.Axis{Name: name, Label: strings.ToUpper(name[:1]) + name[1:], Numbers: values}
	for _, value := range values {
		axis.Values = append(axis.Values, fmt.Sprint(value))
	}
	return axis
}

func recipes(names ...string) scenario.Axis {
	return scenario.Axis{Name: "recipe", Label: "Recipe", Values: names}
}

// madeUp has values that rise along both axes, and real ones at every other place of the first.
func madeUp(quantities []scenario.Quantity, real bool, axes ...scenario.Axis) *scenario.Sweep {
	s := &scenario.Sweep{Scenario: scenario.Default("curator-mutex"), Axes: axes, Notes: []string{"The values are made up."}}
	series := 1
	if len(axes) > 1 {
		series = len(axes[1].Values)
	}
	for n := range len(axes[0].Values) * series {
		at := []int{n / series, n % series}
		add := func(real bool, runs int, scale, spread float64) {
			p := scenario.Point{At: at[:len(axes)], Real: real, Runs: runs, Estimates: map[scenario.Metric]scenario.Estimate{}}
			for i, q := range quantities {
				percentiles := []int{0}
				if q.Latency {
					percentiles = scenario.Percentiles()
				}
				for j, percentile := range percentiles {
					v := scale * float64(i+1) * math.Sqrt(float64(at[0]+1)) * (1 + float64(j)/2) * (1 + float64(at[1])/3)
					p.Estimates[scenario.Metric{Quantity: q, Percentile: percentile}] = scenario.Estimate{Value: v, Low: v * (1 - spread), High: v * (1 + spread)}
				}
			}
			s.Points = append(s.Points, p)
		}
		if real && at[0]%2 == 1 {
			add(true, 3, 1.1, 0.1)
		}
		add(false, 20, 1, 0.05)
	}
	return s
}

func changed(s *scenario.Sweep, change func(p *scenario.Point, e *scenario.Estimate)) *scenario.Sweep {
	for i := range s.Points {
		for m, e := range s.Points[i].Estimates {
			change(&s.Points[i], &e)
			s.Points[i].Estimates[m] = e
		}
	}
	return s
}

func byServers() *scenario.Sweep {
	return madeUp(usual[:7], true, numbers("servers", 1, 3, 5, 7, 9, 11))
}

// yearly has enough servers at the second of its values.
func yearly(axes ...scenario.Axis) *scenario.Sweep {
	return changed(madeUp(append(scenario.Yearly(), scenario.WriteLatency), false, axes...), func(p *scenario.Point, e *scenario.Estimate) {
		scale := math.Pow(1000, -float64(p.At[0]))
		p.Enough, *e = p.At[0] == 1, scenario.Estimate{Value: e.Value * scale, Low: e.Low * scale, High: e.High * scale}
	})
}

func hostile() *scenario.Sweep {
	s := madeUp([]scenario.Quantity{scenario.Throughput}, true, recipes(awkward...), scenario.Axis{Name: "other", Label: script, Values: []string{script, "b"}})
	s.Notes, s.Scenario.Recipes = []string{script}, []string{script}
	s.Points[0].Failed, s.Points[0].Property = 2, "mutex"
	return s
}

func files(t *testing.T, s *scenario.Sweep) map[string][]byte {
	t.Helper()
	list, err := sweep.Files(s)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string][]byte{}
	for _, f := range list {
		byName[f.Name] = f.Data
		if *keep != "" {
			if err := os.WriteFile(filepath.Join(*keep, filepath.Base(t.Name())+"-"+f.Name), f.Data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	return byName
}

// words is the text of a figure, which has to be well formed, and to hold nothing but drawing.
func words(t *testing.T, svg []byte) (words []string) {
	t.Helper()
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return words
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if !slices.Contains([]string{"svg", "g", "path", "text"}, token.Name.Local) {
				t.Errorf("the figure has a %s element", token.Name.Local)
			}
		case xml.CharData:
			words = append(words, string(token))
		}
	}
}

func TestFiles(t *testing.T) {
	write, rate := []scenario.Quantity{scenario.WriteLatency}, []scenario.Quantity{scenario.Throughput}
	servers := numbers("servers", 7, 3, 5, 9, 11)
	for name, c := range map[string]struct {
		sweep      *scenario.Sweep
		figures    int
		figure     string
		has, lacks []string
	}{
		"servers":  {byServers(), 8, "latency", []string{"Hand-over latency", "Latency (ms)", "Servers", "11", "p95", "real ZooKeeper (hollow)"}, nil},
		"two-axes": {madeUp(usual[:2], true, servers, numbers("clients", 2, 20, 200)), 3, "write", []string{"p50", "p99", "Clients:", "200"}, nil},
		"names":    {madeUp(write, true, recipes("curator-mutex", "kazoo-lock", "herd")), 2, "write", []string{"kazoo-lock"}, nil},
		"hostile":  {hostile(), 1, "throughput", []string{script + ":", "<img src=x>&", "замок-锁", "Warning: a property failed at 1 of 18 points."}, nil},
		"many":     {madeUp(rate, false, servers, numbers("clients", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)), 1, "throughput", []string{"14"}, []string{"real ZooKeeper (hollow)"}},
		"one-run": {changed(madeUp(rate, false, numbers("servers", 3)), func(p *scenario.Point, e *scenario.Estimate) {
			p.Runs, e.Low, e.High = 1, math.NaN(), math.NaN()
		}), 1, "throughput", []string{"1 simulated run per point", "0", "3"}, nil},
		"zeros": {changed(madeUp(rate, false, servers), func(_ *scenario.Point, e *scenario.Estimate) { *e = scenario.Estimate{} }), 1, "throughput", []string{"0", "1"}, nil},
		"gap": {changed(madeUp(rate, false, servers), func(p *scenario.Point, e *scenario.Estimate) {
			if p.At[0] == 2 {
				e.Value = math.NaN()
			}
		}), 1, "throughput", []string{"5"}, nil},
		"log": {changed(madeUp(write, true, numbers("clients", 1, 10, 100, 1000)), func(p *scenario.Point, e *scenario.Estimate) {
			scale := math.Pow(10, float64(p.At[0]))
			*e = scenario.Estimate{Value: e.Value * scale, Low: e.Low*scale - 1, High: e.High * scale}
		}), 2, "write", []string{"Clients, log scale", "Write latency (ms), log scale"}, nil},
		"downtime": {yearly(numbers("servers", 1, 3, 5)), 6, "downtime", []string{
			"Failover stalls", "Lost quorum", "Median write latency", "enough servers", "More servers stop helping at 3: they take less than a tenth off the downtime.",
		}, nil},
		"downtime-twice": {yearly(numbers("servers", 1, 3), numbers("observers", 0, 2)), 6, "downtime", []string{"Observers:", "enough servers"}, []string{"Lost quorum"}},
		"nothing":        {madeUp(nil, false, servers), 0, "", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := files(t, c.sweep)
			if len(files) != 2+2*c.figures {
				t.Errorf("%d files for %d figures", len(files), c.figures)
			}
			for name, data := range files {
				if filepath.Ext(name) == ".png" {
					if _, err := png.DecodeConfig(bytes.NewReader(data)); err != nil {
						t.Error(name, err)
					}
				} else if bytes.Contains(data, []byte("NaN")) || bytes.Contains(data, []byte("Inf")) || name != "results.csv" && bytes.Contains(data, []byte("<script")) {
					t.Errorf("%s has a script, or what is not a number", name)
				}
			}
			got := words(t, files[c.figure+".svg"])
			for _, word := range append(c.has, c.lacks...) {
				if want := slices.Contains(c.has, word); slices.Contains(got, word) != want {
					t.Errorf("the figure should have %q: %v", word, want)
				}
			}
			if n := bytes.Count(files["report.html"], []byte("<svg")); n != 2*c.figures { // a wide one and a narrow one
				t.Errorf("the page has %d figures", n)
			}
			if text, err := sweep.JSON(c.sweep, nil); err != nil || !json.Valid([]byte(text)) {
				t.Errorf("JSON: %v", err)
			}
			for line := range strings.Lines(sweep.Text(c.sweep)) {
				if uniseg.StringWidth(line) > 120 || strings.ContainsRune(line, '\x1b') {
					t.Errorf("not fit for a terminal: %q", line)
				}
			}
		})
	}
}

// small has a real point ahead of its twin, a failure, an unknown interval and a missing metric.
func small() *scenario.Sweep {
	type estimates = map[scenario.Metric]scenario.Estimate
	return &scenario.Sweep{
		Scenario: scenario.Default("fenced"), Axes: []scenario.Axis{numbers("servers", 3, 5)}, Notes: []string{"Made up."},
		Points: []scenario.Point{
			{At: []int{1}, Runs: 20, Failed: 2, Property: "mutex", Estimates: estimates{writeP50: {Value: 1234.5, Low: 1200, High: 1300}}},
			{At: []int{0}, Runs: 1, Real: true, Estimates: estimates{writeP50: {Value: 0.25, Low: math.NaN(), High: math.NaN()}}},
			{At: []int{0}, Runs: 20, Estimates: estimates{writeP50: {Value: 2, Low: 1.5, High: 2.5}, throughput: {Value: 99.96, Low: 99, High: 101}}},
		},
	}
}

func TestText(t *testing.T) {
	const want = `SWEEP  over servers: fenced, 3 clients, preset loopback

  servers   source      runs       write p50 (ms)
        3   simulated     20    2.00 [1.50, 2.50]
        3   real           1   0.250
        5   simulated     20    1234 [1200, 1300]

  servers   source      runs   throughput (holds/s)
        3   simulated     20      99.96 [99.0, 101]
        3   real           1          -
        5   simulated     20          -

  warning: 2 of 20 simulated runs failed at servers=5, the first on mutex
  note:    In brackets are 95% confidence intervals across runs.
  note:    Made up.
`
	s := small()
	s.Scenario.Preset = "loopback"
	if got := sweep.Text(s); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTextLeavesOutWhatSaysNothing(t *testing.T) {
	const want = `SWEEP  over servers: fenced, 3 clients

  servers   runs   write p50 (ms)
        3     20   203
        5     20     0 [0, 0.100]

  zero:    throughput (holds/s), at every point.
  note:    In brackets are 95% confidence intervals across runs.
`
	type estimates = map[scenario.Metric]scenario.Estimate
	got := sweep.Text(&scenario.Sweep{
		Scenario: scenario.Default("fenced"), Axes: []scenario.Axis{numbers("servers", 3, 5)},
		Points: []scenario.Point{
			{At: []int{0}, Runs: 20, Estimates: estimates{writeP50: {Value: 203, Low: 202.9, High: 203.1}, throughput: {}}},
			{At: []int{1}, Runs: 20, Estimates: estimates{writeP50: {High: 0.1}, throughput: {}}},
		},
	})
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestSitesAreShownInEveryForm(t *testing.T) {
	const want = `SWEEP  over servers: fenced, 3 clients

  servers   site     servers here   leader   clients here
        1   london              1   s1                  2
        1   ohio                0                       1
        3   london              2                       2
        3   ohio                1   s3                  1

  servers   runs   write p50 (ms)
        1      5             2.00
        3      5              170

  servers   site     write p50 (ms)
        1   london             2.00
        1   ohio               86.0
        3   london              170
        3   ohio               86.0

  warning: everywhere
  warning: too few, at servers=1
`
	write := func(ms float64) map[scenario.Metric]scenario.Estimate {
		return map[scenario.Metric]scenario.Estimate{writeP50: {Value: ms, Low: ms, High: ms}}
	}
	s := &scenario.Sweep{Scenario: scenario.Default("fenced"), Axes: []scenario.Axis{numbers("servers", 1, 3)}, Points: []scenario.Point{
		{At: []int{0}, Runs: 5, Estimates: write(2), Warnings: []string{"everywhere", "too few"}, Sites: []scenario.SiteShare{
			{Name: "london", Servers: 1, Clients: 2, Leaders: []int{1}, Estimates: write(2)}, {Name: "ohio", Clients: 1, Estimates: write(86)},
		}},
		{At: []int{1}, Runs: 5, Estimates: write(170), Warnings: []string{"everywhere"}, Sites: []scenario.SiteShare{
			{Name: "london", Servers: 2, Clients: 2, Estimates: write(170)}, {Name: "ohio", Servers: 1, Clients: 1, Leaders: []int{3}, Estimates: write(86)},
		}},
	}}
	if got := sweep.Text(s); got != want {
		t.Errorf("got\n%s", got)
	}
	all := files(t, s)
	object, _ := sweep.JSON(s, nil)
	for want, got := range map[string]string{
		"\n1,simulated,5,0,write@ohio,50,ms,86,86,86\n":                                                          string(all["results.csv"]),
		`<td>ohio</td><td class="numeric">1</td><td>s3</td>`:                                                     string(all["report.html"]),
		`{"name":"ohio","servers":1,"observers":0,"clients":1,"leaders":[3],"metrics":{"write_p50":{"value":86,`: strings.Join(strings.Fields(object), ""),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %.2000s", want, got)
		}
	}
}

func TestEnoughServersAreGivenForEachValueOfTheOtherAxis(t *testing.T) {
	s := yearly(numbers("observers", 0, 2, 4), numbers("servers", 3, 5, 7))
	for i := range s.Points {
		s.Points[i].Enough = slices.Equal(s.Points[i].At, []int{0, 1}) || slices.Equal(s.Points[i].At, []int{2, 0})
	}
	const want = "enough: More servers stop helping at 5 with observers=0, and at 3 with observers=4: " +
		"they take less than a tenth off the downtime. With observers=2 they may still help."
	if got := sweep.Text(s); !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
		t.Errorf("got\n%s", got)
	}
}

func TestCSV(t *testing.T) {
	const want = `servers,source,runs,failed,quantity,percentile,unit,value,low,high
3,simulated,20,0,write,50,ms,2,1.5,2.5
3,simulated,20,0,throughput,,holds/s,99.96,99,101
3,real,1,0,write,50,ms,0.25,,
5,simulated,20,2,write,50,ms,1234.5,1200,1300
`
	if got := string(files(t, small())["results.csv"]); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestCSVHasNoFormula(t *testing.T) {
	rows, err := csv.NewReader(bytes.NewReader(files(t, hostile())["results.csv"])).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"'=1+1", "x;'@y", awkward[1], awkward[3], awkward[5]} {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == want }) {
			t.Errorf("no row for %s", strconv.Quote(want))
		}
	}
}

func TestJSON(t *testing.T) {
	text, err := sweep.JSON(small(), []string{"out/results.csv"})
	var compact bytes.Buffer
	if err := errors.Join(err, json.Compact(&compact, []byte(text))); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`{"at":{"servers":"3"},"source":"real","runs":1,"failed":0,"metrics":{"write_p50":{"value":0.25,"low":null,"high":null,"unit":"ms"}}}`,
		`"failed":2,"property":"mutex","metrics":{"write_p50":{"value":1234.5,"low":1200,"high":1300,`,
		`"files":["out/results.csv"]`,
	} {
		if !strings.Contains(compact.String(), want) {
			t.Errorf("no %s in %s", want, &compact)
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	s := byServers()
	for b.Loop() {
		if _, err := sweep.Files(s); err != nil {
			b.Fatal(err)
		}
	}
}
