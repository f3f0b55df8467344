package escape

import (
	"go/ast"
	"go/types"
	"slices"
)

// engineCalls are the methods that an engine calls on what a recipe gives it.
var engineCalls = []string{"Acquire", "Release", "Lost", "Token", "Reader", "Fired"}

// findFunction returns the function with New's signature that starts on a line.
func (p *program) findFunction(file *ast.File, line int) (found ast.Node) {
	ast.Inspect(file, func(node ast.Node) bool {
		var signature *ast.FuncType
		switch node := node.(type) {
		case *ast.FuncDecl:
			signature = node.Type
		case *ast.FuncLit:
			signature = node.Type
		}
		if signature != nil && found == nil && p.fset.Position(node.Pos()).Line == line &&
			signature.Params.NumFields() == 2 && signature.Results.NumFields() == 2 {
			found = node
		}
		return found == nil
	})
	return found
}

// reach lists the definitions that root can come to. A method counts when its
// type is mentioned and something may call it, so a lock can have others that
// only production uses.
func (p *program) reach(root ast.Node) []ast.Node {
	reached, called := []ast.Node{root}, slices.Clone(engineCalls)
	var methods []*types.Func
	add := func(object types.Object) {
		if node := p.definitions[object]; node != nil && !slices.Contains(reached, node) {
			reached = append(reached, node)
		}
	}
	visit := func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if f, ok := p.info.Uses[node.Sel].(*types.Func); ok && p.definitions[f.Origin()] == nil {
				called = append(called, f.Name()) // through an interface
			}
		case *ast.Ident:
			switch object := p.info.Uses[node].(type) {
			case *types.Func:
				add(object.Origin())
			case *types.Var:
				add(object)
			case *types.TypeName:
				add(object)
				if named, ok := object.Type().(*types.Named); ok {
					methods = slices.AppendSeq(methods, named.Methods())
				}
			}
		}
		return true
	}
	for i := 0; i < len(reached); i++ {
		ast.Inspect(reached[i], visit)
		for _, method := range methods {
			if slices.Contains(called, method.Name()) {
				add(method)
			}
		}
	}
	return reached
}
