// Package collector runs spanmark-collector as a real process.
package collector

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// listeners is merged over every configuration. It moves all that a Collector
// listens on to free loopback ports, and defines the receiver otlp for a
// configuration that only names it.
const listeners = `
receivers:
  otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}
extensions:
  health_check: {endpoint: %q}
service:
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus: {host: %q, port: %s, without_type_suffix: true, without_units: true, without_scope_info: true}
`

// A Collector is a running spanmark-collector.
type Collector struct {
	*program.Process
	program.OTLP
	// Health is the URL of the extension health_check, if that is enabled.
	Health string

	metrics string
	cmd     *exec.Cmd
	tb      testing.TB
}

// Binary builds spanmark-collector and returns its path. It is compiled as the
// official builder compiles, so that the two share Go's build cache.
func Binary(tb testing.TB) string {
	tb.Helper()
	return program.Build(tb, "cmd/spanmark-collector", "CGO_ENABLED=0", "GOFLAGS="+os.Getenv("GOFLAGS")+" -trimpath")
}

// Shipped returns the text of a file in collector-config, with any changes,
// given as YAML, merged over it.
func Shipped(tb testing.TB, name string, changes ...string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "collector-config", name))
	if err != nil {
		tb.Fatal(err)
	}
	return Merged(string(text), changes...)
}

// Merged returns a configuration with changes merged over it. All are YAML.
func Merged(config string, changes ...string) string {
	return strings.Join(append([]string{config}, changes...), separator)
}

// separator divides YAML documents, which the Collector takes one to a flag.
const separator = "\n---\n"

// Start starts a Collector in an empty folder, with a configuration given as
// YAML and with more of the environment as KEY=value. It returns once the
// pipelines run. A pipeline can use the receiver otlp without defining it.
func Start(tb testing.TB, config string, env ...string) *Collector {
	tb.Helper()
	return StartBinary(tb, Binary(tb), config, env...)
}

// StartBinary is [Start] for another build of the Collector.
func StartBinary(tb testing.TB, binary, config string, env ...string) *Collector {
	tb.Helper()
	cmd := exec.Command(binary)
	for document := range strings.SplitSeq(config, separator) {
		cmd.Args = append(cmd.Args, "--config", "yaml:"+document)
	}
	cmd.Dir = tb.TempDir()
	cmd.Env = append(cmd.Environ(), env...)
	return StartCommand(tb, cmd)
}

// StartCommand is [Start] for a whole command line, to which it adds the free ports.
func StartCommand(tb testing.TB, cmd *exec.Cmd) *Collector {
	tb.Helper()
	health, metrics := program.FreeAddr(tb), program.FreeAddr(tb)
	c := &Collector{
		OTLP:    program.FreeOTLP(tb),
		Health:  "http://" + health,
		metrics: "http://" + metrics + "/metrics",
		cmd:     cmd,
		tb:      tb,
	}
	host, port, err := net.SplitHostPort(metrics)
	if err != nil {
		tb.Fatal(err)
	}
	addresses := fmt.Sprintf(listeners, c.GRPC, c.HTTP, health, host, port)
	cmd.Args = append(cmd.Args, "--config", "yaml:"+addresses)
	c.Process = program.Start(tb, cmd)
	c.WaitOutput("Everything is ready")
	return c
}

// Restart starts a Collector that has ended again, in the same folder and at the same addresses.
func (c *Collector) Restart() {
	c.tb.Helper()
	again := exec.Command(c.cmd.Path, c.cmd.Args[1:]...)
	again.Dir, again.Env = c.cmd.Dir, c.cmd.Env
	c.Process = program.Start(c.tb, again)
	c.WaitOutput("Everything is ready")
}

// Metric returns one of the Collector's own metrics, such as
// otelcol_receiver_accepted_spans, summed over the series that have all the
// labels, given as key="value". It is 0 until the metric is first recorded.
func (c *Collector) Metric(name string, labels ...string) (sum float64) {
	c.tb.Helper()
	var page []byte
	program.Eventually(c.tb, func() (err error) {
		page, err = program.Get(c.metrics)
		return err
	})
series:
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue series
			}
		}
		fields := strings.Fields(line)
		value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		if err != nil {
			c.tb.Fatal(err)
		}
		sum += value
	}
	return sum
}

// WaitMetric waits until [Collector.Metric] is at least want.
func (c *Collector) WaitMetric(want float64, name string, labels ...string) {
	c.tb.Helper()
	program.Eventually(c.tb, func() error {
		if got := c.Metric(name, labels...); got < want {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}
