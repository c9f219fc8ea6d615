//go:build spanmark_off

package bridge_test

import (
	"testing"

	"github.com/spanmark/spanmark/bridge"
)

func TestMarkersAreCompiledAwayAndSpansAreNot(t *testing.T) {
	rec := newRecorder(t)
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	query.Instant(ctx, queryFields{})
	query.Mark(ctx, queryFields{}, bridge.AsStart())
	query.Begin(ctx, queryFields{}).End()
	_, q := query.Start(ctx, queryFields{})
	q.End()
	bridge.Mark(ctx, "mark")
	bridge.Text(ctx, "text", "text")
	bridge.Begin(ctx, "interval").End()
	span.End()
	equal(t, "enabled", query.Enabled(), false)
	equal(t, "spans", outline(snapshot(t, rec)), []string{"request"})
}
