package instrument

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// The names that spliced code brings into a file.
const (
	autoName  = "_spanmark"
	paramName = "_spanmarkParam"
)

// A splicer collects the edits of one file. None has a line break, so every line
// keeps its number.
type splicer struct {
	file      *ast.File
	qualifier string
	edits     []edit
	functions int
}

// An edit replaces a number of bytes, mostly none.
type edit struct {
	at      token.Pos
	replace int
	text    string
}

// newSplicer fails if the file does not parse.
func newSplicer(source []byte) (*splicer, error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	s := &splicer{file: file}
	s.insert(file.Name.End(), fmt.Sprintf("; import %s %q", autoName, autoPackage))
	return s, nil
}

// splice returns a Go file in which each function starts by entering itself, and
// how many there are.
func splice(source []byte, qualifier string) ([]byte, int, error) {
	s, err := newSplicer(source)
	if err != nil {
		return nil, 0, err
	}
	s.qualifier = qualifier
	for _, decl := range s.file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			s.declaration(decl)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if v, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.VAR {
					s.literals(v, qualifier+"."+v.Names[0].Name+".func")
				}
			}
		}
	}
	return s.apply(source), s.functions, nil
}

// apply returns the source with the edits made.
func (s *splicer) apply(source []byte) []byte {
	slices.SortStableFunc(s.edits, func(a, b edit) int { return cmp.Compare(a.at, b.at) })
	var out []byte
	done := 0
	for _, e := range s.edits {
		offset := int(e.at - s.file.FileStart)
		out = append(append(out, source[done:offset]...), e.text...)
		done = offset + e.replace
	}
	return append(out, source[done:]...)
}

func (s *splicer) insert(at token.Pos, text string) {
	s.edits = append(s.edits, edit{at: at, text: text})
}

func (s *splicer) declaration(f *ast.FuncDecl) {
	if f.Body == nil || f.Name.Name == "_" || restricted(f.Doc) {
		return
	}
	name := s.qualifier + "." + receiver(f.Recv) + f.Name.Name
	if name == "main.main" {
		s.insert(f.Body.Lbrace+1, "defer "+autoName+".Flush();")
	}
	s.function(name, f.Type, f.Body)
	s.literals(f.Body, name+".func")
}

// restrictingDirectives limit what a function may do.
var restrictingDirectives = []string{"//go:nosplit", "//go:norace", "//go:uintptrescapes", "//go:cgo_unsafe_args"}

// restricted reports whether a function's doc comment has one of restrictingDirectives.
func restricted(doc *ast.CommentGroup) bool {
	return doc != nil && slices.ContainsFunc(doc.List, func(c *ast.Comment) bool {
		return slices.Contains(restrictingDirectives, strings.TrimSpace(c.Text))
	})
}

// receiver returns "T." or "(*T).", without type parameters, or "" for a function.
func receiver(fields *ast.FieldList) string {
	if fields.NumFields() == 0 {
		return ""
	}
	name, _, _ := strings.Cut(types.ExprString(fields.List[0].Type), "[")
	if name = strings.NewReplacer("(", "", ")", "").Replace(name); strings.HasPrefix(name, "*") {
		return "(" + name + ")."
	}
	return name + "."
}

// literals numbers the function literals in a node, as the compiler does.
func (s *splicer) literals(in ast.Node, prefix string) {
	n := 0
	ast.Inspect(in, func(node ast.Node) bool {
		f, ok := node.(*ast.FuncLit)
		if ok {
			n++
			name := prefix + strconv.Itoa(n)
			s.function(name, f.Type, f.Body)
			s.literals(f.Body, name+".")
		}
		return !ok
	})
}

func (s *splicer) function(name string, signature *ast.FuncType, body *ast.BlockStmt) {
	enter := "Enter()"
	if ctx := s.parameter(signature.Params, "context", "Context", false); ctx != "" {
		enter = "EnterContext(" + ctx + ")"
	} else if request := s.parameter(signature.Params, "net/http", "Request", true); request != "" {
		enter = "EnterContext(" + autoName + ".Context(" + request + "))"
	}
	checksum := crc32.ChecksumIEEE([]byte(name))
	s.insert(body.Lbrace+1, fmt.Sprintf("defer %s.Func(%#x, %q).%s.Leave();", autoName, checksum, name, enter))
	s.functions++
}

// parameter returns the name of the first parameter of an imported type, or "".
// It names one that has no name.
func (s *splicer) parameter(params *ast.FieldList, path, typeName string, pointer bool) string {
	i := slices.IndexFunc(params.List, func(field *ast.Field) bool {
		t := field.Type
		star, isPointer := t.(*ast.StarExpr)
		if isPointer {
			t = star.X
		}
		return isPointer == pointer && s.isImported(t, path, typeName)
	})
	if i < 0 {
		return ""
	}
	switch names := params.List[i].Names; {
	case len(names) == 0:
		for j, field := range params.List {
			if j == i {
				s.insert(field.Pos(), paramName+" ")
			} else {
				s.insert(field.Pos(), "_ ")
			}
		}
	case names[0].Name == "_":
		s.edits = append(s.edits, edit{names[0].Pos(), len("_"), paramName})
	default:
		return names[0].Name
	}
	return paramName
}

// isImported reports whether t spells a type of a standard package, under the
// name that the file imports it by.
func (s *splicer) isImported(t ast.Expr, path, typeName string) bool {
	return slices.ContainsFunc(s.file.Imports, func(spec *ast.ImportSpec) bool {
		if imported, _ := strconv.Unquote(spec.Path.Value); imported != path {
			return false
		}
		local := path[strings.LastIndex(path, "/")+1:]
		if spec.Name != nil {
			local = spec.Name.Name
		}
		return types.ExprString(t) == strings.TrimPrefix(local+"."+typeName, "..")
	})
}
