package goruntime

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// maxWanted bounds the kept traces of one reading, and apart from those the sampled ones, which have no rate.
const maxWanted = 16 << 10

// wanted has the traces that wait for a reading.
type wanted struct {
	// traces has the reason for each, which is NotKept for a sampled one. kept counts the others.
	traces map[trace.TraceID]keep.Reason
	kept   int
	// leftOut counts the times that a trace found no room.
	leftOut int
}

func newWanted() wanted { return wanted{traces: map[trace.TraceID]keep.Reason{}} }

func (w *wanted) isEmpty() bool { return len(w.traces) == 0 }

// add leaves a trace the first reason for which it was kept.
func (w *wanted) add(traceID trace.TraceID, reason keep.Reason) {
	before, isKnown := w.traces[traceID]
	if isKnown && (before != keep.NotKept || reason == keep.NotKept) {
		return
	}
	others := w.kept
	if reason == keep.NotKept {
		others = len(w.traces) - w.kept
	}
	if others == maxWanted {
		w.leftOut++
		return
	}
	w.traces[traceID] = reason
	if reason != keep.NotKept {
		w.kept++
	}
}
