package escape

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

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
