package instrument

import (
	"bytes"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var entry = regexp.MustCompile(`defer _spanmark\.Func\(\w+, "([^"]+)"\)\.(.+?)\.Leave\(\);`)

func TestSpliceEntersEachFunctionOnItsOwnLine(t *testing.T) {
	for name, c := range map[string]struct {
		source string
		want   []string
	}{
		"methods": {
			"func F() {}\nfunc (T) V() {}\nfunc (t *T) P() {\n}\nfunc (l *L[K, V]) G() {}\nfunc (t (*T)) Q() {}",
			[]string{"p.F Enter()", "p.T.V Enter()", "p.(*T).P Enter()", "p.(*L).G Enter()", "p.(*T).Q Enter()"},
		},
		"literals": {
			"var h = func() {}\nfunc F() { go func() { _ = func() {} }(); defer func() {}() }",
			[]string{
				"p.h.func1 Enter()", "p.F Enter()", "p.F.func1 Enter()", "p.F.func1.1 Enter()", "p.F.func2 Enter()",
			},
		},
		"contexts": {
			"import \"context\"\nfunc A(n int, ctx, other context.Context) {}\nfunc B(_ context.Context) {}\n" +
				"func C(int, context.Context, ...string) {}\nfunc D(p *context.Context, all ...context.Context) {}",
			[]string{
				"p.A EnterContext(ctx)", "p.B EnterContext(_spanmarkParam)",
				"p.C EnterContext(_spanmarkParam)", "p.D Enter()",
			},
		},
		"renamed imports": {
			"import (. \"context\"; web \"net/http\"; context \"other\")\n" +
				"func A(c Context) {}\nfunc B(r *web.Request) {}\nfunc C(c context.Context) {}",
			[]string{"p.A EnterContext(c)", "p.B EnterContext(_spanmark.Context(r))", "p.C Enter()"},
		},
		"left alone":  {"func asm()\nfunc _() {}\n//go:nosplit\nfunc tight() {}\nfunc F() {}", []string{"p.F Enter()"}},
		"moved lines": {"//line other.y:100\nfunc F() { // note\n}", []string{"p.F Enter()"}},
	} {
		plain := "// Package p is.\npackage p // import \"p\"\n" + c.source + "\n"
		for _, source := range []string{plain, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n")} {
			spliced, n, _ := splice([]byte(source), "p")
			var got []string
			for _, m := range entry.FindAllSubmatch(spliced, -1) {
				got = append(got, string(m[1])+" "+string(m[2]))
			}
			if diff := cmp.Diff(c.want, got); diff != "" || n != len(c.want) {
				t.Errorf("%s: %d functions (-want +got):\n%s", name, n, diff)
			}
			_, err := parser.ParseFile(token.NewFileSet(), "", spliced, 0)
			if err != nil || bytes.Count(spliced, []byte("\n")) != strings.Count(source, "\n") {
				t.Errorf("%s: %v in:\n%s", name, err, spliced)
			}
		}
	}
}

func TestAFileThatDoesNotParseIsNamedOnceAndLeftToTheCompiler(t *testing.T) {
	const good, bad = "package p\nfunc F() {}", "package p\nfunc G() {}\nfunc {"
	p := listed{ImportPath: "p", Dir: t.TempDir(), GoFiles: []string{"good.go", "new.go", "new_test.go"}}
	for i, source := range []string{good, bad, bad} {
		if err := os.WriteFile(p.sources()[i], []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var b Build
	if _, err := b.writeOverlay([]listed{p, p}, t.TempDir()); err != nil || b.Functions != 1 || len(b.Skipped) != 2 {
		t.Fatalf("traced %d functions and skipped %q: %v", b.Functions, b.Skipped, err)
	}
	for i, why := range b.Skipped {
		if !strings.HasPrefix(why, p.sources()[1+i]+" does not parse as go") || !strings.Contains(why, "(3:6: ") {
			t.Error(why)
		}
	}
}

func TestParseTellsGosArgumentsFromTheProgramsOwn(t *testing.T) {
	for _, tc := range []struct{ line, want string }{
		{
			"go run -race -tags a,b . -cover -ldflags x",
			"targets . | list -race -tags a,b | ld  | rest -race -tags a,b . -cover -ldflags x",
		},
		{
			"go run a.go b.go c.txt d.go",
			"targets a.go b.go | list  | ld  | rest a.go b.go c.txt d.go",
		},
		{
			"go -C d build -ldflags -s -o x --mod=mod ./...",
			"targets ./... | list --mod=mod | ld -s | rest -o x --mod=mod ./...",
		},
		{
			"go test -v ./a ./b -run X -args -cover",
			"targets ./a ./b | list  | ld  | rest -v ./a ./b -run X -args -cover",
		},
		{
			"go test . -update -tags=x -cover=false",
			"targets . | list -tags=x | ld  | rest . -update -tags=x -cover=false",
		},
	} {
		c, err := Parse(strings.Fields(tc.line))
		if err != nil {
			t.Fatalf("%s: %v", tc.line, err)
		}
		join := func(args []string) string { return strings.Join(args, " ") }
		got := fmt.Sprintf("targets %s | list %s | ld %s | rest %s",
			join(c.targets), join(c.listFlags), join(c.ldflags), join(c.rest))
		if got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.line, got, tc.want)
		}
	}
}

func TestParseRefusesByName(t *testing.T) {
	for line, want := range map[string]string{
		"go test -cover":                "-cover cannot",
		"go test ./... -coverprofile c": "-coverprofile cannot",
		"go build --coverpkg=all":       "-coverpkg cannot",
		"go run -overlay o.json .":      "-overlay cannot",
		"go vet":                        "go build, go run or go test",
		"go -C d":                       "go build, go run or go test",
		"cargo build":                   "go build, go run or go test",
		"":                              "go build, go run or go test",
	} {
		if _, err := Parse(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestSpliceTestsOpensASpanInEachTestsFunction(t *testing.T) {
	for source, want := range map[string]string{
		"func TestA(t *testing.T) {}": "func TestA(t *testing.T) {_spanmark.Test(t);}",

		"func TestA(*testing.T) {}": "func TestA(_spanmarkParam *testing.T) {_spanmark.Test(_spanmarkParam);}",

		"var f = func(u *testing.T) { u.Parallel() }": "var f = func(u *testing.T) { _spanmark.Parallel(u) }",
		"func TestA(t *testing.T) {a(); t.\nParallel()}": "func TestA(t *testing.T) {_spanmark.Test(t);a(); " +
			"_spanmark.\nParallel(t)}",
		"func TestA(t *testing.T) {{ t.Parallel() }}":  "func TestA(t *testing.T) {_spanmark.Test(t);{ t.Parallel() }}",
		"func h(n int, t *testing.T) { t.Parallel() }": "func h(n int, t *testing.T) { _spanmark.Parallel(t) }",

		"func fuzzTarget(t *testing.T, b []byte) {}":    "",
		"func helper(t *testing.T) int { return 0 }":    "",
		"func helper(_ *testing.T, n int) {}":           "",
		"func BenchmarkA(b *testing.B) {}\nfunc F() {}": "",
		"func TestA(t *testing.T) {":                    "",
	} {
		const imports = "\nimport \"testing\"\n"
		spliced, n, _ := spliceTests([]byte("package p" + imports + source))
		_, got, _ := strings.Cut(string(spliced), imports)
		if n == 0 {
			got = "" // The file is not replaced.
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", source, got, want)
		}
	}
}
