package escape

import (
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/recipes"
)

// source is what the text of a recipe shows.
type source struct {
	// file and line are those of its New, and read says that it was found there.
	file string
	line int
	read bool
	// escapes are certain. Suspects matter only once a run has proved unrepeatable.
	escapes, suspects []Cause
	// races is set if it may write to shared memory, harmlessly or not, as a test that counts calls does.
	races bool
}

func placeOf(function any) (file string, line int) {
	entry := reflect.ValueOf(function).Pointer()
	return runtime.FuncForPC(entry).FileLine(entry)
}

// builtIn goes by the path, since a closure that was inlined is named after its caller.
func builtIn(path string) bool {
	file, _ := placeOf(recipes.Await)
	return strings.HasPrefix(filepath.ToSlash(path)+"/", file[:strings.LastIndexByte(file, '/')+1])
}

// sources remembers each New, by its place.
var sources sync.Map

// inspect returns nil for a recipe that is built in.
func inspect(recipe recipes.Recipe) *source {
	file, line := placeOf(recipe.New)
	if builtIn(file) {
		return nil
	}
	read, _ := sources.LoadOrStore(Cause{File: file, Line: line}, sync.OnceValue(func() *source { return readSource(file, line) }))
	return read.(func() *source)()
}

func readSource(name string, line int) *source {
	s := &source{file: name, line: line}
	p, file := load(name)
	if file == nil {
		return s
	}
	root := p.findFunction(file, line)
	s.read = root != nil
	if s.read {
		in := inspector{program: p, source: s, reached: p.reach(root), uses: map[types.Object]int{}}
		for _, node := range in.reached {
			ast.Inspect(node, in.visit)
		}
		in.judgeWrites()
	}
	return s
}

// inspector looks through the code that a New can reach.
type inspector struct {
	*program
	*source
	reached []ast.Node
	// writes go to variables that outlive a run, and uses counts the other mentions of each variable or field.
	writes []ast.Expr
	uses   map[types.Object]int
	// A shared map may be written under another name, and Go ends a program that races on one.
	sharesMap, writesMap bool
}

func (in *inspector) note(list *[]Cause, node ast.Node, text string) {
	at := in.fset.Position(node.Pos())
	if cause := (Cause{at.Filename, at.Line, text}); !slices.Contains(*list, cause) {
		*list = append(*list, cause)
	}
}

func (in *inspector) visit(node ast.Node) bool {
	const channel = "uses a channel; " + useSignal
	switch node := node.(type) {
	case *ast.GoStmt:
		in.note(&in.escapes, node, "has a go statement; "+useGo)
	case *ast.SendStmt, *ast.SelectStmt:
		in.note(&in.escapes, node, channel)
		return false
	case *ast.UnaryExpr:
		if node.Op == token.ARROW {
			in.note(&in.escapes, node, channel)
		}
	case *ast.RangeStmt:
		switch in.underlying(node.X).(type) {
		case *types.Chan:
			in.note(&in.escapes, node, channel)
		case *types.Map:
			in.note(&in.suspects, node, "ranges over a map, in an order that changes; sort the keys")
		}
	case *ast.SelectorExpr:
		in.visitImported(node)
	case *ast.CallExpr:
		return in.visitCall(node)
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			in.visitWrite(target)
		}
	case *ast.IncDecStmt:
		in.visitWrite(node.X)
	case *ast.Ident:
		in.visitName(node)
	}
	return true
}

func (in *inspector) underlying(e ast.Expr) types.Type {
	if t := in.info.TypeOf(e); t != nil {
		return t.Underlying()
	}
	return nil
}

var realClock = map[string]string{
	"time.Now": "Now", "time.Since": "Now", "time.Until": "Now", "time.Sleep": "Sleep",
	"time.After": "After", "time.AfterFunc": "After", "time.NewTimer": "After", "time.Tick": "After", "time.NewTicker": "After",
	"context.WithTimeout": "After", "context.WithDeadline": "After",
}

// seeded are the names in math/rand that are as repeatable as the seed that they are given.
var seeded = []string{
	"New", "NewSource", "NewPCG", "NewChaCha8", "NewZipf", "Rand", "Source", "Source64", "PCG", "ChaCha8", "Zipf",
}

func (in *inspector) visitImported(e *ast.SelectorExpr) {
	qualifier, _ := e.X.(*ast.Ident)
	pkg, ok := in.info.Uses[qualifier].(*types.PkgName)
	if !ok {
		return
	}
	path, name := pkg.Imported().Path(), types.ExprString(e)
	switch method := realClock[path+"."+e.Sel.Name]; {
	case method != "":
		in.note(&in.escapes, e, name+" runs on the real clock; use Client."+method)
	case path == "crypto/rand", strings.HasPrefix(path, "math/rand") && !slices.Contains(seeded, e.Sel.Name):
		in.note(&in.escapes, e, name+" is not decided by the seed; "+useRand)
	case path == "maps" && slices.Contains([]string{"All", "Keys", "Values"}, e.Sel.Name):
		in.note(&in.suspects, e, name+" yields an order that changes; sort the result")
	}
}
