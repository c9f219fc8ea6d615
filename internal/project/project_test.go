// Package project tests the rules that hold for the whole repository: which way
// imports point, what a library user links and may call, and that the docs are true to the code.
package project

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

const modulePath = "github.com/spanmark/spanmark"

var repository = os.DirFS(testenv.Root())

// filesEnding lists the files of every module whose names have the suffix, less
// test data and what is built or installed.
func filesEnding(t *testing.T, suffix string) (files []string) {
	t.Helper()
	skipped := []string{"testdata", "node_modules", "dist"}
	err := fs.WalkDir(repository, ".", func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || file == ".":
			return err
		case d.IsDir() && (d.Name()[0] == '.' || slices.Contains(skipped, d.Name())):
			return fs.SkipDir
		case !d.IsDir() && strings.HasSuffix(file, suffix):
			files = append(files, file)
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files that end in %s: %v", len(files), suffix, err)
	}
	return files
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A source is the files of a package, under every build tag.
type source struct {
	code, tests []*ast.File
}

func (s source) isPublic(folder string) bool {
	return len(s.code) > 0 && !matches(folder, "e2e/...") && !slices.Contains(strings.Split(folder, "/"), "internal")
}

// packages returns the packages of every module, by folder.
func packages(t *testing.T) map[string]source {
	t.Helper()
	all := map[string]source{}
	for _, file := range filesEnding(t, ".go") {
		const mode = parser.ParseComments | parser.SkipObjectResolution
		syntax, err := parser.ParseFile(token.NewFileSet(), file, read(t, file), mode)
		if err != nil {
			t.Fatal(err)
		}
		s := all[path.Dir(file)]
		if strings.HasSuffix(file, "_test.go") {
			s.tests = append(s.tests, syntax)
		} else {
			s.code = append(s.code, syntax)
		}
		all[path.Dir(file)] = s
	}
	return all
}

// matches reports whether any pattern names the package. As for the go command,
// a pattern that ends in "/..." also names the packages below.
func matches(pkg string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		top, below := strings.CutSuffix(pattern, "/...")
		return pkg == top || below && strings.HasPrefix(pkg, top+"/")
	})
}
