package historyfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"olympos.io/encoding/edn"
	"pgregory.net/rapid"
)

// valueOf reads an event that has this EDN for its value, and returns that as JSON.
func valueOf(value string) (string, error) {
	events, err := Read("h", strings.NewReader("{:process 1 :type :ok :f :read :value "+value+"\n}"))
	if err != nil || len(events) != 1 {
		return "", err
	}
	return strings.TrimSuffix(strings.TrimPrefix(events[0].Extra, `{"value":`), "}"), nil
}

// clojureValues has what Clojure prints into a Jepsen history, some of which is not strictly EDN.
var clojureValues = map[string]string{
	`(nil true false sym a.b/c :k :a/b :é)`:       `[null,true,false,"sym","a.b/c","k","a/b","é"]`,
	`[0 -1 +2 3N 1.5 1.5M 1e9 -1.0E-5]`:           `[0,-1,2,3,1.5,1.5,1e9,-1.0E-5]`,
	`[1/2 ##NaN ##-Inf - +]`:                      `["1/2","##NaN","##-Inf","-","+"]`,
	`[\a \] \\ \newline \é]`:                      `["a","]","\\","newline","é"]`,
	`["" "a\"b\\" "\u00e9\n" "é" "};"]`:           `["","a\"b\\","é\n","é","};"]`,
	"\"two\n\tlines\"":                            `"two\n\tlines"`,
	"\"caf\xe9\"":                                 "\"caf\ufffd\"",
	`{1 2, nil 3, [1 "a"] 4, "k" #{}}`:            `{"1":2,"nil":3,"[1 \"a\"]":4,"k":[]}`,
	`#object[java.lang.Thread 0x1f "main"]`:       `["java.lang.Thread","0x1f","main"]`,
	`[#inst "2020-01-01" #:a{:b 1} #"\d+" #'f]`:   `["2020-01-01",{"b":1},"\\d+","#'f"]`,
	"[1 #_2 #_ #_ 3 4 ; 5 ]\r 6 #_[7]] #_ {:a 8}": `[1,6]`,
}

func TestEDNValues(t *testing.T) {
	for value, want := range clojureValues {
		if got, err := valueOf(value); got != want {
			t.Errorf("%s\n got %s, with error %v\nwant %s", value, got, err, want)
		}
	}
}

func FuzzEDNValue(f *testing.F) {
	for value := range clojureValues {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s := &ednScanner{r: strings.NewReader(value)}
		if s.value(0) == nil && !json.Valid(s.json) {
			t.Errorf("%q becomes %q", value, s.json)
		}
	})
}

func anyValue(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int32().AsAny(), rapid.Float64Range(-1e9, 1e9).AsAny(), rapid.String().AsAny(),
	}
	if depth > 0 {
		inner := anyValue(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestEDNFromAnotherLibraryMeansWhatItsJSONDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := anyValue(3).Draw(t, "value")
		asEDN, _ := edn.Marshal(value)
		asJSON, _ := json.Marshal(value)
		translated, err := valueOf(string(asEDN))
		var got, want any
		_, _ = json.Unmarshal([]byte(translated), &got), json.Unmarshal(asJSON, &want)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s becomes %s, with error %v", asEDN, translated, err)
		}
	})
}
