package sweep

import (
	"bytes"
	_ "embed"
	"html/template"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

//go:embed report.html
var reportTemplate string

// report is a page that needs no other file, and runs no script. It has each figure twice, and shows the one that suits the window.
func report(s *scenario.Sweep, images, narrow []File) ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{
		"printable": prose.Printable, "over": over, "common": common, "warnings": warnings, "ordered": ordered,
		"hasDowntime": hasDowntime, "enough": enough, "headline": headline,
		"sites": func() []column {
			keys, layout, medians := siteTable(s)
			return slices.Concat(keys, layout, medians)
		},
		"settings": func() ([]byte, error) { return yaml.Marshal(settings(s)) },
		"figure":   func(name string) template.HTML { return inline(images, name, "wide") + inline(narrow, name, "narrow") },
		"columns": func(q scenario.Quantity) []column {
			return append(keyColumns(s), metricColumns(ordered(s), measured(s, q))...)
		},
		"quantities": func() []scenario.Quantity {
			return slices.DeleteFunc(scenario.Quantities(), func(q scenario.Quantity) bool { return len(measured(s, q)) == 0 })
		},
	}).Parse(reportTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = page.Execute(&text, s)
	return text.Bytes(), err
}

// inline is the svg element of a figure, if there is one. The canvas has escaped its text.
func inline(images []File, name, class string) template.HTML {
	i := slices.IndexFunc(images, func(f File) bool { return f.Name == name+".svg" })
	if i < 0 {
		return ""
	}
	_, element, _ := bytes.Cut(images[i].Data, []byte("<svg"))
	return template.HTML(`<svg class="` + class + `"` + string(element))
}
