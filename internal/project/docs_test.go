package project

import (
	"go/ast"
	"go/doc"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^[ \t]*```(\\w*)[^\n]*\n(.*?)^[ \t]*```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +|\b(?:src|href)=")([^\s)"]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
)

func TestGoCodeInTheDocsIsCompiled(t *testing.T) {
	var compiled []string
	for _, file := range filesEnding(t, ".go") {
		compiled = append(compiled, withoutSpace(read(t, file)))
	}
	blocks := 0
	for _, page := range filesEnding(t, ".md") {
		for _, block := range fencedBlock.FindAllStringSubmatch(read(t, page), -1) {
			if block[1] != "go" {
				continue
			}
			blocks++
			code := withoutSpace(block[2])
			if !slices.ContainsFunc(compiled, func(file string) bool { return strings.Contains(file, code) }) {
				t.Errorf("%s: no Go file has this code; copy it from an Example:\n%s", page, block[2])
			}
		}
	}
	if blocks == 0 {
		t.Error("found no Go code in the docs")
	}
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func TestRelativeLinksResolve(t *testing.T) {
	links := 0
	for _, page := range filesEnding(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			to, err := url.Parse(match[1])
			if err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			}
			if to.IsAbs() || to.Path == "<>" { // mdatagen writes its comments as empty links.
				continue
			}
			links++
			target := page
			if to.Path != "" {
				target = path.Join(path.Dir(page), to.Path)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s, but there is no %s", page, to, target)
				continue
			}
			toHeading := to.Fragment != "" && path.Ext(target) == ".md"
			if toHeading && !slices.Contains(anchors(t, target), to.Fragment) {
				t.Errorf("%s links to %s, but the headings there are %q", page, to, anchors(t, target))
			}
		}
	}
	if links == 0 {
		t.Error("found no relative link in the docs")
	}
}

func prose(t *testing.T, page string) string { return fencedBlock.ReplaceAllString(read(t, page), "") }

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, match[1]))
	}
	return names
}

func TestPublicPackagesHaveADocCommentAndAnExample(t *testing.T) {
	for folder, s := range packages(t) {
		if !s.isPublic(folder) {
			continue
		}
		if !slices.ContainsFunc(s.code, func(f *ast.File) bool { return f.Doc.Text() != "" }) {
			t.Errorf("%s has no doc comment", folder)
		}
		// Only code that "spanmark instrument" writes can link package auto.
		if s.code[0].Name.Name != "main" && folder != "bridge/functrace/auto" && len(doc.Examples(s.tests...)) == 0 {
			t.Errorf("%s has no Example", folder)
		}
	}
}
