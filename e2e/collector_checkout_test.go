package e2e

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
)

// The traces of examples/checkout: spans by their service and name, with their events.
const (
	checkoutPaid = `frontend: POST /checkout/{order}
  frontend: GET
    inventory: GET /stock/{order} [cache lookup]
      inventory: query
        inventory: wait for connection
  frontend: POST
    payments: POST /charge/{order}
      payments: charge card
  frontend: render receipt
`
	checkoutDeclined = `frontend: POST /checkout/{order}
  frontend: GET
    inventory: GET /stock/{order} [cache lookup]
      inventory: query
        inventory: wait for connection
  frontend: POST
    payments: POST /charge/{order} [log]
      payments: charge card
`
)

func TestTheExampleGoesUnmappedThroughTheCollectorToJaeger(t *testing.T) {
	j, profiles := jaeger.Start(t), t.TempDir()
	config := collector.Shipped(t, "jaeger.yaml", holdUntilShutdown)
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+j.GRPC, "PROFILE_DIR="+profiles)
	checkout := program.Build(t, "examples/checkout")
	program.Run(t, exec.Command(checkout, "-requests", "8", "-dir", t.TempDir(), "-endpoint", c.URL(), "-unmapped"))

	// Every sixth order is declined.
	const spans = 7*9 + 8
	if received := c.Metric("otelcol_processor_marker_map_received"); received < 8*5 {
		t.Errorf("marker_map received %v markers, want at least 5 a request", received)
	}
	c.Stop()

	traces, got := j.WaitSpans(spans), map[string]int{}
	for _, trace := range traces {
		got[checkoutOutline(trace, "", "")]++
	}
	if diff := gocmp.Diff(map[string]int{checkoutPaid: 7, checkoutDeclined: 1}, got); diff != "" {
		t.Errorf("traces (-want +got):\n%s", diff)
	}
	for _, s := range jaeger.Named("query", traces...) {
		if s.Tags.Get("db.response.returned_rows") != "3" || s.Tags.Get("marker.phase") != "" || s.Duration < 2000 {
			t.Errorf("got the query %+v, want 3 rows after at least 2 ms", s)
		}
	}
	if warnings := jaeger.Warnings(traces...); warnings != nil {
		t.Errorf("Jaeger warns: %q", warnings)
	}
	if got := len(slices.Concat(spansInFiles(t, profiles)...)); got != spans || len(jaeger.Spans(traces...)) != spans {
		t.Errorf("the profiles hold %d spans and Jaeger %d, want %d", got, len(jaeger.Spans(traces...)), spans)
	}
}

func checkoutOutline(trace jaeger.Trace, parent, indent string) string {
	var out strings.Builder
	byStart := func(a, b jaeger.Span) int { return cmp.Compare(a.StartTime, b.StartTime) }
	for _, s := range slices.SortedFunc(slices.Values(trace.Spans), byStart) {
		if s.Parent() != parent {
			continue
		}
		fmt.Fprintf(&out, "%s%s: %s", indent, trace.Service(s), s.OperationName)
		if events := s.Events(); events != nil {
			fmt.Fprint(&out, " ", events)
		}
		out.WriteString("\n" + checkoutOutline(trace, s.SpanID, indent+"  "))
	}
	return out.String()
}
