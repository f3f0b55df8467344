// These tests hold two limits on the public API of the whole module.
package apitest_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/zksim/zksim"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Stderr = t.Output()
	text, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// Every user's test that imports simtest pays for building these.
func TestSimtestImportsFewPackages(t *testing.T) {
	const limit = 230
	if all := goList(t, "-deps", module+"/sim/simtest"); len(all) > limit {
		t.Errorf("simtest needs %d packages, and the limit is %d:\n%s", len(all), limit, strings.Join(all, "\n"))
	}
}

// A caller cannot name an internal type, and its documentation is hidden.
func TestPublicAPIHasNoInternalType(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles every package")
	}
	exports := map[string]string{}
	for _, line := range goList(t, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", module+"/...") {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	walker := apiWalker{t, map[types.Type]bool{}}
	for path := range exports {
		if !strings.HasPrefix(path, module) || isInternal(path) {
			continue
		}
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				walker.walk(pkg.Name()+"."+name, pkg.Scope().Lookup(name).Type())
			}
		}
	}
	if len(walker.seen) == 0 {
		t.Error("no exported name was found")
	}
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// apiWalker visits every type that a caller can reach from an exported name.
type apiWalker struct {
	*testing.T
	seen map[types.Type]bool
}

func (w apiWalker) walk(from string, typ types.Type) {
	if named, ok := typ.(interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}); ok {
		for argument := range named.TypeArgs().Types() {
			w.walk(from, argument)
		}
		switch pkg := named.Obj().Pkg(); {
		case pkg == nil || !strings.HasPrefix(pkg.Path(), module):
			return
		case isInternal(pkg.Path()):
			w.Errorf("%s exposes the internal type %v", from, typ)
			return
		}
	}
	if w.seen[typ] {
		return
	}
	w.seen[typ] = true
	switch typ := typ.(type) {
	case *types.Alias:
		w.walk(from, typ.Rhs())
	case *types.Named:
		from = typ.Obj().Pkg().Name() + "." + typ.Obj().Name()
		w.walkMethods(from, types.NewPointer(typ))
		w.walk(from, typ.Underlying())
	case *types.TypeParam:
		w.walk(from, typ.Constraint())
	case *types.Interface:
		w.walkMethods(from, typ)
	case *types.Struct:
		for field := range typ.Fields() {
			if field.Exported() || field.Embedded() {
				w.walk(from+"."+field.Name(), field.Type())
			}
		}
	case *types.Signature:
		for parameter := range typ.TypeParams().TypeParams() {
			w.walk(from, parameter)
		}
		w.walk(from, typ.Params())
		w.walk(from, typ.Results())
	case *types.Tuple:
		for variable := range typ.Variables() {
			w.walk(from, variable.Type())
		}
	case *types.Map:
		w.walk(from, typ.Key())
		w.walk(from, typ.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		w.walk(from, typ.Elem())
	}
}

func (w apiWalker) walkMethods(from string, typ types.Type) {
	for method := range types.NewMethodSet(typ).Methods() {
		if method.Obj().Exported() {
			w.walk(from+"."+method.Obj().Name(), method.Type())
		}
	}
}
