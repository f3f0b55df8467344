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

type reportPage struct {
	Over, Common, Scenario string
	Warnings, Notes        []string
	Overview               template.HTML
	Sections               []section
}

type section struct {
	scenario.Quantity
	Figure  template.HTML
	Columns []column
	Points  []scenario.Point
}

// report is a page that needs no other file, and runs no script.
func report(s *scenario.Sweep, images []File) ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{"printable": prose.Printable}).Parse(reportTemplate)
	if err != nil {
		return nil, err
	}
	settings, err := yaml.Marshal(settings(s))
	if err != nil {
		return nil, err
	}
	content := reportPage{
		Over: over(s), Common: common(s), Scenario: string(settings),
		Warnings: warnings(s), Notes: s.Notes, Overview: inline(images, overview),
	}
	for _, q := range scenario.Quantities() {
		if metrics := measured(s, q); len(metrics) > 0 {
			content.Sections = append(content.Sections, section{q, inline(images, q.Name), append(keyColumns(s), metricColumns(s, metrics)...), ordered(s)})
		}
	}
	var text bytes.Buffer
	err = page.Execute(&text, content)
	return text.Bytes(), err
}

// inline is the svg element of a figure, if there is one. The canvas has escaped its text.
func inline(images []File, name string) template.HTML {
	i := slices.IndexFunc(images, func(f File) bool { return f.Name == name+".svg" })
	if i < 0 {
		return ""
	}
	_, element, _ := bytes.Cut(images[i].Data, []byte("<svg"))
	return template.HTML("<svg" + string(element))
}
