package reports

import (
	"bytes"
	"embed"
	"html/template"
	"net/url"
	"path/filepath"
	"sync"

	"github.com/zksim/zksim/history"
)

var (
	//go:embed assets/*.html
	assets embed.FS
	//go:embed assets/page.css
	style template.CSS
	//go:embed assets/failure.js
	script template.JS
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":   func() template.CSS { return style },
		"script":  func() template.JS { return script },
		"meaning": func(p history.Property) string { return meanings[p] },
		"sibling": func(path string) string { return "./" + url.PathEscape(filepath.Base(path)) },
	}).ParseFS(assets, "assets/*.html"))
})

func render(name string, data any) ([]byte, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, name, data)
	return html.Bytes(), err
}
