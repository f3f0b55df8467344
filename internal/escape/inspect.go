package escape

import (
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// source is what reading a recipe's code has found.
type source struct {
	// at is the place of the recipe's New, and read is set if its code was there.
	at   client.Frame
	read bool
	// escapes are certain. suspects are reported only once a run has proved unrepeatable.
	escapes, suspects []recipes.EscapeCause
	// races is set if the recipe may write to shared memory, even harmlessly, as a test that counts calls does.
	races bool
}

// sources caches the source of each New, by its place.
var sources sync.Map

// inspect reads a recipe's code, and returns nil for a recipe that is built in.
func inspect(recipe recipes.Recipe) *source {
	at := client.FrameOf(recipe.New)
	// This goes by the file, since a closure that was inlined is named after its caller.
	if strings.HasPrefix(at.File, path.Dir(client.FrameOf(recipes.Await).File)+"/") {
		return nil
	}
	read, _ := sources.LoadOrStore(at, sync.OnceValue(func() *source { return readSource(at) }))
	return read.(func() *source)()
}

func readSource(at client.Frame) *source {
	s := &source{at: at}
	p, file := load(at.File)
	if file == nil {
		return s
	}
	if root := p.findNew(file, at.Line); root != nil {
		in := inspector{program: p, source: s, reached: p.reach(root), uses: map[types.Object]int{}}
		for _, node := range in.reached {
			ast.Inspect(node, in.visit)
		}
		in.judgeWrites()
		s.read = true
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
	// A shared map can be written through an alias, and a race on a map is fatal, so any map write counts once one is shared.
	sharesMap, writesMap bool
}

func (in *inspector) note(list *[]recipes.EscapeCause, node ast.Node, text string) {
	at := in.fset.Position(node.Pos())
	if cause := (recipes.EscapeCause{File: at.Filename, Line: at.Line, Text: text}); !slices.Contains(*list, cause) {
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

// realClock maps each function that uses the real clock to the method of Client that replaces it.
var realClock = map[string]string{
	"time.Now": "Now", "time.Since": "Now", "time.Until": "Now", "time.Sleep": "Sleep",
	"time.After": "After", "time.AfterFunc": "After", "time.NewTimer": "After", "time.Tick": "After", "time.NewTicker": "After",
	"context.WithTimeout": "After", "context.WithDeadline": "After",
}

// seeded are the names in math/rand that do not use its global generator.
var seeded = []string{
	"New", "NewSource", "NewPCG", "NewChaCha8", "NewZipf", "Rand", "Source", "Source64", "PCG", "ChaCha8", "Zipf",
}

func (in *inspector) visitImported(e *ast.SelectorExpr) {
	qualifier, _ := e.X.(*ast.Ident)
	pkg, ok := in.info.Uses[qualifier].(*types.PkgName)
	if !ok {
		return
	}
	from, name := pkg.Imported().Path(), types.ExprString(e)
	switch method := realClock[from+"."+e.Sel.Name]; {
	case method != "":
		in.note(&in.escapes, e, name+" runs on the real clock; use Client."+method)
	case from == "crypto/rand", strings.HasPrefix(from, "math/rand") && !slices.Contains(seeded, e.Sel.Name):
		in.note(&in.escapes, e, name+" is not decided by the seed; "+useRand)
	case from == "maps" && slices.Contains([]string{"All", "Keys", "Values"}, e.Sel.Name):
		in.note(&in.suspects, e, name+" yields an order that changes; sort the result")
	}
}

// sharedObject returns the variable or field that e names, if e starts from a variable that is declared
// outside the recipe's code, and so is shared by every client of every run. Otherwise it returns nil.
func (in *inspector) sharedObject(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return in.sharedObject(e.X)
	case *ast.StarExpr:
		return in.sharedObject(e.X)
	case *ast.SelectorExpr:
		if field := in.info.Uses[e.Sel]; field != nil && in.sharedObject(e.X) != nil {
			return field
		}
	case *ast.Ident:
		v, ok := in.info.Uses[e].(*types.Var)
		if ok && !slices.ContainsFunc(in.reached, func(n ast.Node) bool { return n.Pos() <= v.Pos() && v.Pos() < n.End() }) {
			return v
		}
	}
	return nil
}

const sharedAdvice = " is shared by every client and run; " + useLock

func (in *inspector) visitName(name *ast.Ident) {
	in.uses[in.info.Uses[name]]++
	v, _ := in.sharedObject(name).(*types.Var)
	if v == nil || v.IsField() {
		return
	}
	t := v.Type().Underlying()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	if strings.Contains(t.String(), "map[") {
		in.sharesMap = true
		in.note(&in.suspects, name, name.Name+sharedAdvice)
	}
}

func (in *inspector) visitWrite(target ast.Expr) {
	if index, ok := target.(*ast.IndexExpr); ok {
		_, isMap := in.underlying(index.X).(*types.Map)
		in.writesMap = in.writesMap || isMap
	}
	if object := in.sharedObject(target); object != nil {
		in.writes = append(in.writes, target)
		in.uses[object]--
	}
}

// visitCall reports whether the call's parts need a visit.
func (in *inspector) visitCall(call *ast.CallExpr) bool {
	switch callee := call.Fun.(type) {
	case *ast.Ident:
		if _, ok := in.info.Uses[callee].(*types.Builtin); !ok || len(call.Args) == 0 {
			break
		}
		switch callee.Name {
		case "delete", "clear":
			in.visitWrite(call.Args[0])
		case "append":
			// Appending to a slice does not count as reading it.
			if object := in.sharedObject(call.Args[0]); object != nil {
				in.uses[object]--
			}
		}
	case *ast.SelectorExpr:
		if in.sharedObject(callee.X) == nil {
			break
		}
		if callee.Sel.Name == "Do" && in.info.Uses[callee.Sel] == nil {
			return false // a sync.Once gives every run the same result
		}
		in.note(&in.suspects, call, types.ExprString(callee.X)+sharedAdvice)
	}
	return true
}

// judgeWrites refuses a shared variable that the recipe also reads. Its clients
// would be talking to each other through memory, which real ones cannot.
func (in *inspector) judgeWrites() {
	in.races = in.sharesMap && in.writesMap
	for _, target := range in.writes {
		text := "writes to " + types.ExprString(target) + ", which" + sharedAdvice
		if in.uses[in.sharedObject(target)] > 0 {
			in.note(&in.escapes, target, text)
		} else {
			in.note(&in.suspects, target, text)
			in.races = true
		}
	}
}
