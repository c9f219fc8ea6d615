package main

import (
	"path/filepath"
	"testing"

	"go.opentelemetry.io/collector/otelcol"
)

func TestEveryShippedConfigurationIsValid(t *testing.T) {
	folder, err := filepath.Abs("../../collector-config")
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	if err != nil || len(paths) < 2 {
		t.Fatalf("found %q, %v", paths, err)
	}
	// These have no default.
	t.Setenv("COLLECTOR_ID", "collector-0")
	t.Setenv("COLLECTOR_ENDPOINT", "localhost:4317")
	t.Setenv("KEEP_ENDPOINT", "http://localhost:4319")
	for _, path := range paths {
		if filepath.Base(path) == "manifest.yaml" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Chdir(t.TempDir())
			cmd := otelcol.NewCommand(settings())
			cmd.SetArgs([]string{"validate", "--config", path})
			if err := cmd.Execute(); err != nil {
				t.Error(err)
			}
		})
	}
}
