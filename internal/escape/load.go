package escape

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/zksim/zksim/recipes"
)

// listed is a package as go list describes it.
type listed struct {
	ImportPath, Name, Dir string
	GoFiles, Imports      []string
	ImportMap             map[string]string
	Module                struct{ Path string }
	DepOnly               bool
}

// list asks the go command for the package of a source file, which comes last, and its dependencies, each before its importers.
// It returns nil without the source or the go command. go/packages would add 28 packages to every user's test for the same answer.
func list(file string) (all []listed) {
	cmd := exec.Command("go", "list", "-e", "-deps", "-json=ImportPath,Name,Dir,GoFiles,Imports,ImportMap,Module,DepOnly")
	cmd.Env = append(os.Environ(), "GOPROXY=off")
	if build, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == "-tags" }); i >= 0 {
			cmd.Args = append(cmd.Args, "-tags="+build.Settings[i].Value)
		}
	}
	if strings.HasSuffix(file, "_test.go") {
		cmd.Args = append(cmd.Args, "-test")
	}
	if filepath.IsAbs(file) {
		cmd.Dir = filepath.Dir(file)
	} else { // with -trimpath, a file's folder is its package's import path
		cmd.Args = append(cmd.Args, strings.TrimSuffix(path.Dir(file), "_test"))
	}
	output, _ := cmd.Output() // after an error, the file's package is not in the output
	for decoder := json.NewDecoder(bytes.NewReader(output)); ; {
		var pkg listed
		if decoder.Decode(&pkg) != nil {
			return nil
		}
		if all = append(all, pkg); !pkg.DepOnly && slices.Contains(pkg.GoFiles, path.Base(file)) {
			return all
		}
	}
}

// program is a recipe's package, and the packages of its module that import recipes. Any other, such
// as a logger, may use the real clock, so it is left empty and the expressions that use it have no type.
type program struct {
	fset  *token.FileSet
	info  types.Info
	files []*ast.File
}

// load type-checks the program around a source file, and returns that file too, or nil if it cannot be read.
func load(name string) (p *program, source *ast.File) {
	p = &program{fset: token.NewFileSet(), info: types.Info{
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Types: map[ast.Expr]types.TypeAndValue{},
	}}
	all, checked := list(name), map[string]*types.Package{}
	for i, pkg := range all {
		isRoot, first := i == len(all)-1, len(p.files)
		if isRoot || pkg.Module == all[len(all)-1].Module && slices.Contains(pkg.Imports, reflect.TypeFor[recipes.Limit]().PkgPath()) {
			for _, base := range pkg.GoFiles {
				if file, err := parser.ParseFile(p.fset, filepath.Join(pkg.Dir, base), nil, parser.SkipObjectResolution); err == nil {
					if p.files = append(p.files, file); isRoot && base == path.Base(name) {
						source = file
					}
				}
			}
		}
		config := types.Config{
			Importer: importer(func(path string) *types.Package { return checked[cmp.Or(pkg.ImportMap[path], path)] }),
			Error:    func(error) {}, // the empty packages make errors certain
		}
		checked[pkg.ImportPath] = types.NewPackage(pkg.ImportPath, pkg.Name)
		_ = types.NewChecker(&config, p.fset, checked[pkg.ImportPath], &p.info).Files(p.files[first:])
	}
	return p, source
}

type importer func(path string) *types.Package

func (f importer) Import(path string) (*types.Package, error) { return f(path), nil }

// findNew returns the function with New's signature that starts on a line, or nil.
func (p *program) findNew(file *ast.File, line int) ast.Node {
	for node := range ast.Preorder(file) {
		var signature *ast.FuncType
		switch node := node.(type) {
		case *ast.FuncDecl:
			signature = node.Type
		case *ast.FuncLit:
			signature = node.Type
		}
		if signature != nil && p.fset.Position(node.Pos()).Line == line && signature.Params.NumFields() == 2 && signature.Results.NumFields() == 2 {
			return node
		}
	}
	return nil
}

// definitions maps each function and type to its declaration, and each variable to the function that it starts as.
func (p *program) definitions() map[types.Object]ast.Node {
	all := map[types.Object]ast.Node{}
	variable := func(name, value ast.Expr) {
		switch name, _ := name.(*ast.Ident); value.(type) {
		case *ast.FuncLit, *ast.Ident, *ast.SelectorExpr: // any other value is computed before the first run
			all[p.info.Defs[name]] = value
		}
	}
	for _, file := range p.files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				all[p.info.Defs[node.Name]] = node
			case *ast.TypeSpec:
				all[p.info.Defs[node.Name]] = node
			case *ast.ValueSpec:
				for i := range min(len(node.Names), len(node.Values)) {
					variable(node.Names[i], node.Values[i])
				}
			case *ast.AssignStmt:
				for i := range min(len(node.Lhs), len(node.Rhs)) {
					variable(node.Lhs[i], node.Rhs[i])
				}
			}
		}
	}
	delete(all, nil) // from assignments that declare nothing
	return all
}

// reach lists the definitions that root refers to, directly or not. A method counts only if its type is
// mentioned and an engine or an interface may call it, so a lock can have others that only production uses.
func (p *program) reach(root ast.Node) []ast.Node {
	definitions, reached := p.definitions(), []ast.Node{root}
	called := []string{"Acquire", "Release", "Lost", "Token", "Reader", "Fired"}
	var methods []*types.Func
	add := func(object types.Object) {
		if node := definitions[object]; node != nil && !slices.Contains(reached, node) {
			reached = append(reached, node)
		}
	}
	for i := 0; i < len(reached); i++ {
		for node := range ast.Preorder(reached[i]) {
			name, _ := node.(*ast.Ident)
			object := p.info.Uses[name]
			if f, ok := object.(*types.Func); ok {
				if object = f.Origin(); definitions[object] == nil {
					called = append(called, f.Name()) // through an interface
				}
			} else if t, ok := object.(*types.TypeName); ok {
				if named, ok := t.Type().(*types.Named); ok {
					methods = slices.AppendSeq(methods, named.Methods())
				}
			}
			add(object)
		}
		for _, method := range methods {
			if slices.Contains(called, method.Name()) {
				add(method)
			}
		}
	}
	return reached
}
