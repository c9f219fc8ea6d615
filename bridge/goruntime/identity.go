package goruntime

import (
	"hash/maphash"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/marker"
)

// This file tells when two readings have found the same marker under a span.

var identitySeed = maphash.MakeSeed()

// A markerKey has a goroutine and a time for an interval, and the rest for a sum.
type markerKey struct {
	trace           trace.TraceID
	schema          *marker.Schema
	goroutine, time int64
	span            trace.SpanID
	stack           string
	isInBackground  bool
	// cutAt sets the markers that a hang has recorded apart from later ones.
	cutAt int64
}

// hash takes the time that stands for an interval.
func (at placement) hash(time int64) uint64 {
	key := markerKey{trace: at.span.Trace, schema: at.marker.Schema, cutAt: at.span.CutAt}
	if at.marker.Phase == marker.Interval {
		key.goroutine, key.time = at.marker.Thread.ID, time
	} else {
		key.span, key.stack, key.isInBackground = at.span.ID, at.marker.Stack, at.isInBackground()
	}
	if key.schema == inside.PauseSchema { // A trace can have several requests, each with the pause.
		key.span = at.span.ID
	}
	return maphash.Comparable(identitySeed, key)
}

// identity stays the same once the window has lost the beginning of a wait, or part of a sum.
func (at placement) identity() uint64 { return at.hash(at.marker.End) }

// lastingIdentity stays the same while a wait or a sum grows, and so lets a marker replace a provisional one.
// It is zero for the kinds of which a span can rightly get the same again.
func (at placement) lastingIdentity() uint64 {
	switch at.marker.Schema {
	case inside.WaitSchema, inside.ShortWaitsSchema, inside.SampleSchema, inside.AssistSchema:
		return at.hash(at.marker.Start)
	}
	return 0
}

// isInBackground reports whether a marker is of the goroutines that its span has started.
func (at placement) isInBackground() bool {
	return at.marker.Thread.ID != at.span.Goroutine || slices.Contains(at.marker.Fields, inside.InBackground)
}
