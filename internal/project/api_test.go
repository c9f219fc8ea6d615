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

var update = flag.Bool("update", false, "make "+apiFile+" list the names that are exported now")

// apiFile lists what the public packages export. Its header says what for.
const apiFile = "testdata/api.txt"

func TestExportedNamesChangeOnlyOnPurpose(t *testing.T) {
	exported := publicDeclarations(t)
	text := read(t, "internal/project/"+apiFile)
	if *update {
		text = updateAPIList(text, exported)
		if err := os.WriteFile(apiFile, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	_, listed := parseAPIList(text)
	gone, added := without(listed, exported), without(exported, listed)
	for _, line := range gone {
		t.Errorf("gone or changed: %s", line)
	}
	if len(gone) > 0 {
		t.Log("If the last release's user docs show such a name, keep it, unless users gain by the break: " +
			"then put the step to upgrade in CHANGELOG.md. Record a change that you mean with -update.")
	}
	for _, line := range added {
		t.Errorf("new; hide it, or list it with -update: %s", line)
	}
}

func TestUpdateAddsAndRemovesNamesAndKeepsTheHeader(t *testing.T) {
	const before = "# One.\n#\n# Two.\n\np: const Kept\np: const Removed\n"
	const want = "# One.\n#\n# Two.\n\np: const Added\np: const Kept\n"
	got := updateAPIList(before, []string{"p: const Added", "p: const Kept"})
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// parseAPIList splits the text of apiFile into its comment lines and its declarations.
func parseAPIList(text string) (header, declarations []string) {
	for line := range strings.SplitSeq(text, "\n") {
		switch {
		case strings.HasPrefix(line, "#"):
			header = append(header, line)
		case line != "":
			declarations = append(declarations, line)
		}
	}
	return header, declarations
}

// updateAPIList returns the text of apiFile with its declarations replaced.
func updateAPIList(text string, declarations []string) string {
	header, _ := parseAPIList(text)
	return strings.Join(header, "\n") + "\n\n" + strings.Join(declarations, "\n") + "\n"
}

// without returns the lines that are not among the others.
func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// publicDeclarations returns what the public packages export, sorted, in the form of apiFile.
func publicDeclarations(t *testing.T) []string {
	var lines []string
	for folder, s := range packages(t) {
		if !s.isPublic(folder) || s.code[0].Name.Name == "main" {
			continue
		}
		for _, file := range s.code {
			for _, line := range exports(file) {
				lines = append(lines, folder+": "+line)
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines) // A name may be declared under several build tags.
}

func exports(file *ast.File) (lines []string) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			receiver := typesOf(decl.Recv)
			if decl.Name.IsExported() && (decl.Recv == nil || ast.IsExported(strings.TrimLeft(receiver, "(*"))) {
				typeParams := typesOf(decl.Type.TypeParams)
				lines = append(lines, words("func", receiver, decl.Name.Name, typeParams, signature(decl.Type)))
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
