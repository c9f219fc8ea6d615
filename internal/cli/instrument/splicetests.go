package instrument

import (
	"go/ast"
	"go/types"
)

// spliceTests returns a _test.go file in which each test and subtest opens its span, and how
// many functions were changed. The file's functions are not traced as calls.
func spliceTests(source []byte) ([]byte, int, error) {
	s, err := newSplicer(source)
	if err != nil {
		return nil, 0, err
	}
	ast.Inspect(s.file, func(node ast.Node) bool {
		switch f := node.(type) {
		case *ast.FuncDecl:
			if f.Body != nil && !restricted(f.Doc) {
				s.testFunction(f.Type, f.Body)
			}
		case *ast.FuncLit:
			s.testFunction(f.Type, f.Body)
		}
		return true
	})
	return s.apply(source), s.functions, nil
}

// testFunction changes a function that has a *testing.T. It may be a test's function if it
// has no other parameter and no result. Any other is a helper, which may call t.Parallel.
func (s *splicer) testFunction(signature *ast.FuncType, body *ast.BlockStmt) {
	t := s.parameter(signature.Params, "testing", "T", true)
	if t == "" {
		return
	}
	before := len(s.edits)
	mayBeTest := signature.Params.NumFields() == 1 && signature.Results.NumFields() == 0
	// auto.Parallel opens the span too. One before it would hold nothing.
	startsParallel := len(body.List) > 0 && isParallelCall(body.List[0], t)
	if mayBeTest && !startsParallel {
		s.insert(body.Lbrace+1, autoName+".Test("+t+");")
	}
	// In an inner block, the name could be that of another variable.
	for _, statement := range body.List {
		if isParallelCall(statement, t) {
			s.replaceParallelCall(statement, t)
		}
	}
	if len(s.edits) > before {
		s.functions++
	}
}

func isParallelCall(statement ast.Stmt, t string) bool {
	call, isExpression := statement.(*ast.ExprStmt)
	return isExpression && types.ExprString(call.X) == t+".Parallel()"
}

// replaceParallelCall makes "t.Parallel()" a call of auto.Parallel. It keeps any line break.
func (s *splicer) replaceParallelCall(statement ast.Stmt, t string) {
	s.edits = append(s.edits, edit{statement.Pos(), len(t), autoName})
	call := statement.(*ast.ExprStmt).X.(*ast.CallExpr)
	s.insert(call.Rparen, t)
}
