package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/bridge/functrace"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

func TestSnapshotHasSlowCallsAndAllTotals(t *testing.T) {
	functrace.Clear()
	path := filepath.Join(t.TempDir(), "cart.spanmark")
	var table strings.Builder
	if err := run(&table, path, ""); err != nil {
		t.Fatal(err)
	}
	spans := inputtest.Spans(t, path)
	want := map[string]string{
		" > handleCart":          "1",
		"handleCart > priceItem": "3",
		"priceItem > fetchRate":  "3",
		"priceItem > round":      "3",
	}
	if diff := cmp.Diff(want, recordingtest.Calls(spans)); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	rates := spantest.Named(spans, "fetchRate")
	if len(rates) != 3 || rates[0].TraceID() != spantest.Named(spans, "GET /cart")[0].TraceID() {
		t.Errorf("the request's trace lacks the three calls of fetchRate: got %d", len(rates))
	}
	if !strings.Contains(table.String(), "round        calls 3") {
		t.Errorf("printed:\n%s", &table)
	}
}
