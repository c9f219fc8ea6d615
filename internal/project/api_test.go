package project

import (
	"flag"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add new exported names to "+promised)

// promised lists what the public packages export, a declaration a line.
const promised = "testdata/api.txt"

func TestExportedNamesAreThePromisedOnes(t *testing.T) {
	var exported []string
	for folder, s := range packages(t) {
		if !s.isPublic(folder) || s.code[0].Name.Name == "main" {
			continue
		}
		for _, file := range s.code {
			for _, line := range exports(file) {
				exported = append(exported, folder+": "+line)
			}
		}
	}
	slices.Sort(exported)
	exported = slices.Compact(exported) // A name may be declared under several build tags.

	listed := slices.DeleteFunc(strings.Split(read(t, "internal/project/"+promised), "\n"), func(line string) bool { return line == "" })
	for _, line := range listed {
		if !slices.Contains(exported, line) {
			t.Errorf("gone or changed, which breaks programs that use it: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(promised, []byte(strings.Join(exported, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range exported {
		if !slices.Contains(listed, line) {
			t.Errorf("new; hide it, or promise it with -update: %s", line)
		}
	}
}

func exports(file *ast.File) (lines []string) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			receiver := typesOf(decl.Recv)
			if decl.Name.IsExported() && (decl.Recv == nil || ast.IsExported(strings.TrimLeft(receiver, "(*"))) {
				lines = append(lines, words("func", receiver, decl.Name.Name, typesOf(decl.Type.TypeParams), signature(decl.Type)))
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				lines = append(lines, exportsOfSpec(decl.Tok.String(), spec)...)
			}
		}
	}
	return lines
}

func exportsOfSpec(keyword string, spec ast.Spec) (lines []string) {
	switch spec := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range spec.Names {
			if name.IsExported() {
				lines = append(lines, words(keyword, name.Name))
			}
		}
	case *ast.TypeSpec:
		if !spec.Name.IsExported() {
			return nil
		}
		head := words(keyword, spec.Name.Name, typesOf(spec.TypeParams))
		fields, isStruct := spec.Type.(*ast.StructType)
		if !isStruct {
			return []string{words(head, types.ExprString(spec.Type))}
		}
		lines = append(lines, head+" struct")
		for _, field := range fields.Fields.List {
			for _, name := range field.Names {
				if name.IsExported() {
					lines = append(lines, words(head, "field", name.Name, types.ExprString(field.Type), tagOf(field)))
				}
			}
		}
	}
	return lines
}

// tagOf returns a field's tag, which holds its key in a configuration, in JSON or on a span.
func tagOf(field *ast.Field) string {
	if field.Tag == nil {
		return ""
	}
	return field.Tag.Value
}

func signature(f *ast.FuncType) string { return words(typesOf(f.Params), typesOf(f.Results)) }

// typesOf leaves out the names, which no caller depends on.
func typesOf(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var each []string
	for _, field := range list.List {
		each = append(each, slices.Repeat([]string{types.ExprString(field.Type)}, max(len(field.Names), 1))...)
	}
	return fmt.Sprintf("(%s)", strings.Join(each, ", "))
}

func words(all ...string) string { return strings.Join(strings.Fields(strings.Join(all, " ")), " ") }
