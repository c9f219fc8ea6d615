package main

import (
	"path/filepath"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestRequestsShowWhatTheyLostToTheCollector(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gallery.spanmark")
	if err := run(path); err != nil {
		t.Fatal(err)
	}
	spans := inputtest.Spans(t, path)
	requests := map[pcommon.TraceID]spantest.Span{}
	for _, s := range spantest.Named(spans, "GET /thumbnail") {
		requests[s.TraceID()] = s
	}
	lost := map[string]int{}
	for _, s := range spans {
		if request, ok := requests[s.TraceID()]; ok {
			lost[s.Attr(marker.KeyType)]++
			if s.StartTimestamp() < request.StartTimestamp() || s.EndTimestamp() > request.EndTimestamp() {
				t.Errorf("%s sticks out of its request", s.Name())
			}
		}
	}
	if len(requests) != 200 || lost[inside.TypePause] == 0 || lost[inside.TypeAssist] == 0 {
		t.Errorf("%d requests hold %v", len(requests), lost)
	}
}
