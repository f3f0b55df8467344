package escape

import (
	"go/ast"
	"go/types"
	"slices"
)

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
