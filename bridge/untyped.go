package bridge

import (
	"context"

	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/marker"
)

// untyped is the first type, so that one past the limit on types records as it.
var untyped = func() (t markerType) {
	_ = t.define("marker", marker.Other, new(payload.Plan), nil) // There is room for the first.
	return t
}()

// Mark records a marker that has only a name, in the category Other unless [In]
// says another. It is an instant unless options give another timing.
func Mark(ctx context.Context, name string, options ...MarkerOption) {
	if markersCompiled {
		untyped.mark(ctx, name, payload.Value{}, options)
	}
}

// Begin starts an interval that has only a name: see [Type.Begin].
func Begin(ctx context.Context, name string, options ...MarkerOption) Interval[struct{}] {
	if !markersCompiled {
		return Interval[struct{}]{}
	}
	return Interval[struct{}]{untyped.begin(ctx, name, payload.Value{}, options)}
}

type textFields struct {
	Text string `marker:"text,label"`
}

var textType = Define[textFields]("text", marker.Other)

// Text is [Mark] for a marker with the one attribute text.
func Text(ctx context.Context, name, text string, options ...MarkerOption) {
	if markersCompiled {
		textType.mark(ctx, name, payload.Of(&textFields{text}), options)
	}
}
