package project

import (
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// The project's own packages are named by folder, and others by import path.
var (
	readers    = []string{"internal/format", "internal/format/firefox", "internal/format/recording", "internal/format/otlp", "internal/input"}
	writers    = []string{"exporter/...", "internal/cli/output", "internal/cli/send", "internal/cli/report", "internal/cli/waterfall", "internal/cli/viewer"}
	components = []string{"processor/...", "receiver/...", "exporter/geckoexporter/..."}
	mapper     = []string{"markermap", "internal/mapper"}
	recorder   = []string{"bridge/...", "internal/recorder/ring", "internal/recorder/record", "internal/recorder/export"}
)

var importRules = []struct {
	rule        string
	from, never []string
}{
	{"the buffer is free of OTel", []string{"internal/recorder/ring"}, []string{"go.opentelemetry.io/..."}},
	{"the vocabulary is at the bottom", []string{"marker"}, slices.Concat(readers, writers, recorder, mapper)},
	{"the mapper knows no source and no writer", mapper, slices.Concat(readers, writers, recorder)},
	{"readers know no writer", readers, slices.Concat(writers, []string{"bridge/..."})},
	{"the recorder knows no reader and no writer", []string{"bridge"}, slices.Concat(readers, writers)},
	{"exporters know no source", []string{"exporter/gecko", "exporter/otlphttp", "exporter/otlpgrpc"}, slices.Concat(readers, recorder)},
	{"the span tree knows no source and no writer", []string{"internal/analysis/spantree"}, slices.Concat(readers, writers, recorder)},
	{
		"components and the debug handler are at the top",
		[]string{"marker", "markermap", "bridge", "bridge/functrace/...", "bridge/goruntime", "exporter/gecko", "internal/..."},
		slices.Concat(components, []string{"bridge/debughttp"}),
	},
}

func TestImportsPointOneWay(t *testing.T) {
	all := packages(t)
	folders := slices.Sorted(maps.Keys(all))
	for _, r := range importRules {
		for _, pattern := range slices.Concat(r.from, r.never) {
			top, _, _ := strings.Cut(pattern, "/")
			if !strings.Contains(top, ".") && !slices.ContainsFunc(folders, func(f string) bool { return matches(f, pattern) }) {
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

func TestBridgeLinksNoGRPCAndOfTheCollectorOnlyPdata(t *testing.T) {
	const collector = "go.opentelemetry.io/collector"
	pdata := strings.Fields(goCommand(t, "list", "-deps", collector+"/pdata/ptrace"))
	for pkg := range strings.FieldsSeq(goCommand(t, "list", "-deps", "./bridge")) {
		if matches(pkg, "google.golang.org/grpc/...", "github.com/spf13/...", "testing") ||
			matches(pkg, collector+"/...") && !slices.Contains(pdata, pkg) {
			t.Errorf("bridge links %s", pkg)
		}
	}
}

func TestRootModuleReplacesNothingAndRequiresNoComponent(t *testing.T) {
	var mod struct {
		Require []struct{ Path string }
		Replace []struct{ Old struct{ Path string } }
	}
	if err := json.Unmarshal([]byte(goCommand(t, "mod", "edit", "-json")), &mod); err != nil || len(mod.Require) == 0 {
		t.Fatalf("go.mod has %d requirements: %v", len(mod.Require), err)
	}
	for _, r := range mod.Replace {
		t.Errorf("go.mod replaces %s, which go install refuses", r.Old.Path)
	}
	const collector = "go.opentelemetry.io/collector"
	for _, r := range mod.Require {
		if matches(r.Path, modulePath+"/...", collector+"/...", "github.com/open-telemetry/opentelemetry-collector-contrib/...", "github.com/jaegertracing/...") &&
			!matches(r.Path, collector+"/pdata", collector+"/featuregate") {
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
