package reports

import (
	"bytes"
	"embed"
	"html/template"
	"sync"
)

//go:embed assets
var assets embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() (template.CSS, error) {
			text, err := assets.ReadFile("assets/page.css")
			return template.CSS(text), err
		},
		"script": func() (template.JS, error) {
			text, err := assets.ReadFile("assets/failure.js")
			return template.JS(text), err
		},
	}).ParseFS(assets, "assets/*.html"))
})

func render(name string, data any) ([]byte, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, name, data)
	return html.Bytes(), err
}
