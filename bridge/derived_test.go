//go:build !spanmark_off

package bridge_test

import (
	"fmt"
	"testing"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestCommonFramesLeaveTheFilesDictionaryRoomForTheProgram(t *testing.T) {
	const frames, uses = 1000, 16 // As definitions they are larger than the whole dictionary.
	dir := t.TempDir()
	rec := newRecorder(t, bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
	schema := &marker.Schema{Type: "wait"}
	var markers []snapshothook.Marker
	for i := range frames * uses {
		wait := &marker.Marker{Schema: schema, Stack: fmt.Sprintf("main.f%d\n\tshop.go:1", i/uses)}
		markers = append(markers, snapshothook.Marker{Marker: wait, IsSampled: true})
	}
	snapshothook.Of(rec.TracerProvider()).Host.Encode(markers)

	for i := range 100 {
		_, span := rec.TracerProvider().Tracer(fmt.Sprint("library ", i)).Start(t.Context(), "work")
		span.End()
	}
	scopes := map[string]bool{}
	for _, s := range spantest.Named(inputtest.Spans(t, dir), "work") {
		scopes[s.Scope.Scope().Name()] = true
	}
	equal(t, "scopes in the file", len(scopes), 100)
}
