// Package jaeger runs a real Jaeger, and reads traces back through the API that
// its UI uses.
package jaeger

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// listeners is merged over the shipped configuration, to move it to free ports.
const listeners = `yaml:
receivers:
  otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}
extensions:
  jaeger_query: {http: {endpoint: %q}, grpc: {endpoint: %q}}
`

// A Jaeger is a running server that keeps traces in memory.
type Jaeger struct {
	program.OTLP
	// Query is the base URL of the query API.
	Query string

	tb      testing.TB
	command []string
	process *program.Process
}

// Start starts an empty Jaeger, which lasts until the test ends.
func Start(tb testing.TB) *Jaeger {
	tb.Helper()
	binary := program.Find(tb, "jaeger")
	query := program.FreeAddr(tb)
	j := &Jaeger{OTLP: program.FreeOTLP(tb), Query: "http://" + query, tb: tb}
	shipped := filepath.Join(testenv.Root(), "collector-config", "backend", "jaeger.yaml")
	ports := fmt.Sprintf(listeners, j.GRPC, j.HTTP, query, program.FreeAddr(tb))
	j.command = []string{binary, "--config", shipped, "--config", ports}
	j.Restart()
	return j
}

// Stop stops Jaeger, which forgets its traces.
func (j *Jaeger) Stop() { j.process.Stop() }

// Restart starts a Jaeger that was stopped, at the same addresses.
func (j *Jaeger) Restart() {
	j.tb.Helper()
	j.process = program.Start(j.tb, exec.Command(j.command[0], j.command[1:]...))
	j.process.WaitOutput("Everything is ready")
}

// Services returns the services that Jaeger has spans of.
func (j *Jaeger) Services() []string {
	j.tb.Helper()
	services, err := get[string](j, "/api/services")
	if err != nil {
		j.tb.Fatal(err)
	}
	return services
}

// Traces returns every trace that Jaeger has now, however old its times.
func (j *Jaeger) Traces() []Trace {
	j.tb.Helper()
	var all []Trace
	seen := map[string]bool{}
	for _, service := range j.Services() {
		search := url.Values{
			"service": {service},
			"limit":   {"100000"},
			"start":   {"1"},
			"end":     {fmt.Sprint(time.Now().AddDate(10, 0, 0).UnixMicro())},
		}
		found, err := get[Trace](j, "/api/traces?"+search.Encode())
		if err != nil {
			j.tb.Fatal(err)
		}
		for _, t := range found {
			if !seen[t.TraceID] {
				seen[t.TraceID] = true
				all = append(all, t)
			}
		}
	}
	return all
}

// WaitSpans waits until Jaeger has at least n spans, and returns all its traces.
func (j *Jaeger) WaitSpans(n int) (traces []Trace) {
	j.tb.Helper()
	program.Eventually(j.tb, func() error {
		traces = j.Traces()
		if got := len(Spans(traces...)); got < n {
			return fmt.Errorf("got %d spans from Jaeger, want %d", got, n)
		}
		return nil
	})
	return traces
}

// WaitTrace waits until the trace with a hexadecimal id has at least n spans.
func (j *Jaeger) WaitTrace(id string, n int) (trace Trace) {
	j.tb.Helper()
	program.Eventually(j.tb, func() (err error) {
		trace, err = j.Trace(id, n)
		return err
	})
	return trace
}

// Trace returns the trace with a hexadecimal id, or an error if that has under n spans now.
// Any goroutine may call it.
func (j *Jaeger) Trace(id string, n int) (Trace, error) {
	found, err := get[Trace](j, "/api/traces/"+id)
	if err != nil {
		return Trace{}, err
	}
	if got := len(Spans(found...)); got < max(n, 1) {
		return Trace{}, fmt.Errorf("trace %s has %d spans, want %d", id, got, n)
	}
	return found[0], nil
}

func get[T string | Trace](j *Jaeger, path string) ([]T, error) {
	body, err := program.Get(j.Query + path)
	if err != nil {
		return nil, err
	}
	var answer struct{ Data []T }
	err = json.Unmarshal(body, &answer)
	return answer.Data, err
}
