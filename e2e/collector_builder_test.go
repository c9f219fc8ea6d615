package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

func TestTheOfficialBuilderBuildsTheManifest(t *testing.T) {
	build := exec.Command(program.Find(t, "builder"), "--config", "collector-config/manifest.yaml")
	build.Dir = testenv.Root()
	program.Run(t, build)
	built := filepath.Join(testenv.Root(), "dist", "spanmark-collector")

	components := func(binary string) []string {
		list := program.Run(t, exec.Command(binary, "components")).Stdout
		component := regexp.MustCompile(`(?m)^(receivers|processors|exporters|connectors|extensions):|- name: \S+`)
		return component.FindAllString(list, -1)
	}
	if diff := cmp.Diff(components(collector.Binary(t)), components(built)); diff != "" {
		t.Errorf("components (-spanmark-collector +manifest):\n%s", diff)
	}

	profiles := t.TempDir()
	c := collector.StartBinary(t, built, collector.Shipped(t, "profiles.yaml"), "PROFILE_DIR="+profiles)
	request := newWireRequest()
	request.marker("start", "load", 1, 1, 0, 0, 0)
	request.marker("end", "load", 2, 2, 0, time.Second, time.Second)
	request.send(t, c.OTLP)
	c.Stop()
	if files := spansInFiles(t, profiles); len(files) != 1 || len(files[0]) != 1 || files[0][0].Name() != "load" {
		t.Errorf("got %v, want one profile of one span", files)
	}

	// With the flag that the manifest names, its health check shows a fault.
	sidecar := exec.Command(built, "--feature-gates=extension.healthcheck.useComponentStatus",
		"--config", filepath.Join(testenv.Root(), "collector-config", "sidecar.yaml"))
	sidecar.Dir = t.TempDir()
	sidecar.Env = append(sidecar.Environ(), "JAEGER_ENDPOINT="+program.FreeAddr(t))
	blockFolder(t, filepath.Join(sidecar.Dir, "recordings"))
	waitUnhealthy(t, collector.StartCommand(t, sidecar), "cannot list a folder")
}
