package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
)

func waitHealthy(t *testing.T, c *collector.Collector) {
	t.Helper()
	program.Eventually(t, func() error {
		_, err := program.Get(c.Health)
		return err
	})
}

// waitUnhealthy waits until the health check answers 500, and names a cause.
func waitUnhealthy(t *testing.T, c *collector.Collector, cause string) {
	t.Helper()
	program.Eventually(t, func() error {
		body, err := program.Get(c.Health)
		if err == nil || !strings.Contains(err.Error(), ": 500 ") || !strings.Contains(string(body), cause) {
			return errors.Join(fmt.Errorf("the health check says %s, want 500 and %q", body, cause), err)
		}
		return nil
	})
}

// blockFolder puts a file in a folder's place, which stops root too. It returns how to undo that.
func blockFolder(t *testing.T, path string) (unblock func()) {
	t.Helper()
	if err := errors.Join(os.RemoveAll(path), os.WriteFile(path, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	return func() {
		if err := errors.Join(os.Remove(path), os.MkdirAll(path, 0o700)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheHealthCheckShowsWhatKeepsTheSidecarFromSending(t *testing.T) {
	b, recordings := backend.Start(t), filepath.Join(t.TempDir(), "recordings")
	unblock := blockFolder(t, recordings)
	config := collector.Shipped(t, "sidecar.yaml", eagerSidecar)
	sidecar := collector.Start(t, config, "RECORDING_DIR="+recordings, "JAEGER_ENDPOINT="+b.GRPC)
	waitUnhealthy(t, sidecar, "recordings: not a directory")
	unblock()
	waitHealthy(t, sidecar)

	doomed := startDoomed(t, "shop", recordings, b)
	b.Stop()
	doomed.Kill()
	waitUnhealthy(t, sidecar, "connection refused")
	b.Restart()
	b.WaitSpans(doomedDelivers + doomedLeaves)
	waitHealthy(t, sidecar)
}

func TestTheHealthCheckShowsThatProfilesCannotBeWritten(t *testing.T) {
	for name, change := range map[string]string{
		"profiles.yaml": "exporters: {gecko: {trace_wait: 50ms}}",
		"jaeger.yaml":   "exporters: {gecko: {window: 1s}}",
	} {
		t.Run(name, func(t *testing.T) {
			profiles := filepath.Join(t.TempDir(), "profiles")
			config := collector.Shipped(t, name, change)
			c := collector.Start(t, config, "PROFILE_DIR="+profiles, "JAEGER_ENDPOINT="+backend.Start(t).GRPC)
			waitHealthy(t, c)

			unblock := blockFolder(t, profiles)
			request := newWireRequest()
			request.span("checkout", 1, 1, 0, 0, time.Second)
			request.send(t, c.OTLP)
			waitUnhealthy(t, c, "profiles: not a directory")
			unblock()
			waitHealthy(t, c)
		})
	}
}

func TestAHealthCheckWithOnlyAnEndpointAnswersAsInTheFirstRelease(t *testing.T) {
	recordings := filepath.Join(t.TempDir(), "recordings")
	blockFolder(t, recordings)
	c := collector.Start(t, `
receivers: {recording: {directories: ["${env:RECORDING_DIR}"]}}
exporters: {debug: }
service:
  extensions: [health_check]
  pipelines: {traces: {receivers: [recording], exporters: [debug]}}
`, "RECORDING_DIR="+recordings)
	c.WaitOutput("Cannot list a folder")
	program.Eventually(t, func() error {
		body, err := program.Get(c.Health)
		if err == nil && !strings.Contains(string(body), "cannot list a folder") {
			return fmt.Errorf("the health check says %s", body)
		}
		return err
	})
}
