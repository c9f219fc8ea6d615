package project

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// The project's own packages are named by folder, and others by import path.
var (
	// formats are the folders below internal/format that read one format each.
	formats = below("internal/format", "firefox", "gotrace", "jaeger", "jfr", "otlp", "recording",
		"spanprofile", "stdouttrace", "xray")
	readers    = append([]string{"internal/format", "internal/input"}, formats...)
	writers    = []string{"exporter/...", "internal/cli/..."}
	components = []string{
		"connector/...", "processor/...", "receiver/...",
		"exporter/geckoexporter/...", "exporter/keepserverexporter/...",
	}
	mapper   = []string{"markermap", "internal/mapper/..."}
	recorder = []string{"bridge/...", "internal/recorder/..."}
	analysis = []string{"internal/analysis/..."}
	plumbing = below("internal", "atomicfile", "glob", "recent", "termtext")
	pdata    = []string{"go.opentelemetry.io/collector/..."}
	yaml     = []string{"go.yaml.in/..."}

	// product is all that is no test, tool or example.
	product = slices.Concat(
		readers,
		writers,
		components,
		mapper,
		analysis,
		plumbing,
		[]string{
			"marker",
			"cmd/...",
			"bridge/...",
			"internal/recorder/...",
			"internal/otlp/...",
			"internal/collector/...",
		},
	)
)

func below(folder string, names ...string) (folders []string) {
	for _, name := range names {
		folders = append(folders, folder+"/"+name)
	}
	return folders
}

// Each rule says that no package of from imports one of never, even through others.
var importRules = []struct {
	rule        string
	from, never []string
}{
	{"the buffer is free of OTel", []string{"internal/recorder/ring"}, []string{"go.opentelemetry.io/..."}},
	{"the vocabulary is at the bottom", []string{"marker"}, []string{"internal/..."}},
	{"plumbing knows nothing of spans", plumbing, []string{"marker", "go.opentelemetry.io/..."}},
	{
		"what knows OTLP knows none of its users",
		[]string{"internal/otlp/..."},
		slices.Concat(readers, writers, recorder, mapper, analysis),
	},
	{"the wire format needs no pdata", []string{"internal/otlp/wire"}, pdata},
	{"the mapper knows no source and no writer", mapper, slices.Concat(readers, writers, recorder, analysis)},
	{
		"the mapper's engine needs neither pdata nor YAML",
		[]string{"internal/mapper", "internal/mapper/rules", "internal/mapper/markerspan"},
		slices.Concat(pdata, yaml),
	},
	{"a format's reader does not map", append([]string{"internal/format"}, formats...), mapper},
	{"readers know no writer", readers, slices.Concat(writers, []string{"bridge/..."})},
	{
		"the recorder knows no reader and no writer",
		[]string{"bridge", "internal/recorder/..."},
		slices.Concat(readers, writers, analysis, pdata),
	},
	{
		"exporters know no source",
		[]string{"exporter/gecko", "exporter/otlphttp", "exporter/otlpgrpc"},
		slices.Concat(readers, recorder),
	},
	{"analysis knows no source and no writer", analysis, slices.Concat(readers, writers, recorder, mapper)},
	{
		"components and the debug handler are at the top",
		[]string{
			"marker",
			"markermap",
			"bridge",
			"bridge/functrace/...",
			"bridge/goruntime",
			"exporter/gecko",
			"internal/...",
		},
		slices.Concat(components, []string{"bridge/debughttp"}),
	},
	{"only tests use the test kit", product, []string{"internal/testkit/..."}},
}

func TestInternalHasFewFoldersAndTheArchitectureNamesEach(t *testing.T) {
	const most = 14
	top, err := fs.ReadDir(repository, "internal")
	if err != nil || len(top) > most {
		t.Errorf("internal has %d folders, want at most %d: %v", len(top), most, err)
	}
	page := read(t, "docs/architecture.md")
	for folder := range packages(t) {
		rest, isInternal := strings.CutPrefix(folder, "internal/")
		if !isInternal {
			continue
		}
		if name := path.Base(rest); !strings.Contains(page, "`"+name+"`") && !strings.Contains(page, "/"+name+"`") {
			t.Errorf("docs/architecture.md does not name %s", folder)
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	all := packages(t)
	folders := slices.Sorted(maps.Keys(all))
	for _, r := range importRules {
		for _, pattern := range slices.Concat(r.from, r.never) {
			top, _, _ := strings.Cut(pattern, "/")
			exists := slices.ContainsFunc(folders, func(f string) bool { return matches(f, pattern) })
			if !strings.Contains(top, ".") && !exists {
				t.Errorf("%s: there is no package %s", r.rule, pattern)
			}
		}
		for _, folder := range folders {
			if !matches(folder, r.from...) {
				continue
			}
			if chain := importChain(all, folder, r.never, map[string]bool{}); chain != nil {
				t.Errorf("%s, but: %s", r.rule, strings.Join(chain, " imports "))
			}
		}
	}
}

// importChain returns a way from a package, through the project's own, to one
// that a pattern names. It returns nil if there is none.
func importChain(all map[string]source, from string, to []string, seen map[string]bool) []string {
	if matches(from, to...) {
		return []string{from}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, file := range all[from].code {
		for _, spec := range file.Imports {
			next := strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), modulePath+"/")
			if rest := importChain(all, next, to, seen); rest != nil {
				return append([]string{from}, rest...)
			}
		}
	}
	return nil
}

// beyondTheSDK are the modules that bridge links and the SDK's tracer does not.
var beyondTheSDK = []string{
	"github.com/edsrzf/mmap-go",
	"github.com/gofrs/flock",
	modulePath,
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace",
	"go.opentelemetry.io/proto/otlp",
	"golang.org/x/time",
	"google.golang.org/protobuf",
}

func TestBridgeLinksLittleMoreThanTheSDK(t *testing.T) {
	modulesOf := func(pkg string) []string {
		modules := strings.Fields(goCommand(t, "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", pkg))
		slices.Sort(modules)
		return slices.Compact(modules)
	}
	sdk := modulesOf("go.opentelemetry.io/otel/sdk/trace")
	more := slices.DeleteFunc(modulesOf("./bridge"), func(module string) bool { return slices.Contains(sdk, module) })
	if !slices.Equal(more, beyondTheSDK) {
		t.Errorf("beyond the SDK's modules, bridge links\n\t%q\nwant\n\t%q", more, beyondTheSDK)
	}
	for pkg := range strings.FieldsSeq(goCommand(t, "list", "-deps", "./bridge")) {
		if matches(pkg, "testing", "go.opentelemetry.io/otel/sdk/trace/tracetest") {
			t.Errorf("bridge links %s", pkg)
		}
	}
}

func TestRootModuleReplacesNothingAndRequiresNoComponentOrInstrumentation(t *testing.T) {
	var mod struct {
		Require []struct{ Path string }
		Replace []struct{ Old struct{ Path string } }
	}
	err := json.Unmarshal([]byte(goCommand(t, "mod", "edit", "-json")), &mod)
	if err != nil || len(mod.Require) == 0 {
		t.Fatalf("go.mod has %d requirements: %v", len(mod.Require), err)
	}
	for _, r := range mod.Replace {
		t.Errorf("go.mod replaces %s, which go install refuses", r.Old.Path)
	}
	const collector = "go.opentelemetry.io/collector"
	unwanted := []string{
		modulePath + "/...", collector + "/...", "go.opentelemetry.io/contrib/...",
		"github.com/open-telemetry/opentelemetry-collector-contrib/...", "github.com/jaegertracing/...",
	}
	for _, r := range mod.Require {
		if matches(r.Path, unwanted...) && !matches(r.Path, collector+"/pdata", collector+"/featuregate") {
			t.Errorf("go.mod requires %s, whose version every library user would inherit", r.Path)
		}
	}
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	// Go caches a test's result until a file changes that the test itself has read.
	read(t, "go.mod")
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = testenv.Root(), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}
