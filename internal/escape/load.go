package escape

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/recipes"
)

// program is a recipe's package, with those of its module that hold recipe code
// too. Every other import is an empty stub, so loading needs no go command and
// takes milliseconds, at the price that many expressions have no type.
type program struct {
	fset *token.FileSet
	info types.Info
	// module is the path of the module in the folder root.
	module, root string
	packages     map[string]*types.Package
	// definitions has what each function and type is, and the function that a variable starts as.
	definitions map[types.Object]ast.Node
}

// load returns the program around a file, or a nil file if the source is not there.
func load(name string) (*program, *ast.File) {
	p := &program{
		fset: token.NewFileSet(), packages: map[string]*types.Package{}, definitions: map[types.Object]ast.Node{},
		info: types.Info{
			Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Types: map[ast.Expr]types.TypeAndValue{},
		},
	}
	if filepath.IsAbs(name) {
		p.findModule(filepath.Dir(name))
	} else { // built with -trimpath; a test still runs inside its module
		p.findModule(".")
		name = p.locate(name)
	}
	file, err := parser.ParseFile(p.fset, name, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil, nil
	}
	p.check("", append(p.parseDir(filepath.Dir(name), func(other, pkg string) bool {
		return other != filepath.Base(name) && pkg == file.Name.Name
	}), file))
	return p, file
}

var moduleLine = regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`)

func (p *program) findModule(dir string) {
	dir, err := filepath.Abs(dir)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		text, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // most folders have none
		if match := moduleLine.FindSubmatch(text); match != nil {
			p.module, p.root = string(match[1]), dir
			return
		}
	}
}

// locate turns a path in the module into one on disk, and any other into "".
func (p *program) locate(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", p.module+"/"); ok {
		return filepath.Join(p.root, rest)
	}
	return ""
}

// parseDir leaves out the files that cannot be read, which only hides escapes from this one check.
func (p *program) parseDir(dir string, wanted func(name, pkg string) bool) (files []*ast.File) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if built, _ := build.Default.MatchFile(dir, name); !built || filepath.Ext(name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(p.fset, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err == nil && wanted(name, file.Name.Name) {
			files = append(files, file)
		}
	}
	return files
}

var packageName = regexp.MustCompile(`([^/]+?)(/v\d+)?$`)

// Import implements types.Importer.
func (p *program) Import(path string) (*types.Package, error) {
	if p.packages[path] == nil {
		p.packages[path] = types.NewPackage(path, packageName.FindStringSubmatch(path)[1])
		p.packages[path].MarkComplete()
		if dir := p.locate(path); dir != "" {
			files := p.parseDir(dir, func(name, _ string) bool { return !strings.HasSuffix(name, "_test.go") })
			// A package that knows nothing of recipes, such as a logger, has every right to the real clock.
			if slices.ContainsFunc(files, importsRecipes) {
				p.packages[path] = p.check(path, files)
			}
		}
	}
	return p.packages[path], nil
}

func importsRecipes(file *ast.File) bool {
	return slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
		return spec.Path.Value == strconv.Quote(reflect.TypeFor[recipes.Limit]().PkgPath())
	})
}

func (p *program) check(path string, files []*ast.File) *types.Package {
	config := types.Config{Importer: p, Error: func(error) {}}
	pkg, _ := config.Check(path, p.fset, files, &p.info) // the stubs make errors certain
	for _, file := range files {
		ast.Inspect(file, p.define)
	}
	return pkg
}

func (p *program) define(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		p.definitions[p.info.Defs[node.Name]] = node
	case *ast.TypeSpec:
		p.definitions[p.info.Defs[node.Name]] = node
	case *ast.ValueSpec:
		for i := range min(len(node.Names), len(node.Values)) {
			p.defineVariable(node.Names[i], node.Values[i])
		}
	case *ast.AssignStmt:
		for i := range min(len(node.Lhs), len(node.Rhs)) {
			if name, ok := node.Lhs[i].(*ast.Ident); ok {
				p.defineVariable(name, node.Rhs[i])
			}
		}
	}
	return true
}

// defineVariable passes over a value that is computed, since that happens before any run.
func (p *program) defineVariable(name *ast.Ident, value ast.Expr) {
	switch value.(type) {
	case *ast.FuncLit, *ast.Ident, *ast.SelectorExpr:
		if variable := p.info.Defs[name]; variable != nil {
			p.definitions[variable] = value
		}
	}
}
