package goruntime

import (
	"cmp"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// These bound the traces of one reading. Sampled ones have no rate, and so get less room.
const (
	maxWanted        = 16 << 10
	maxWantedSampled = 256
)

// wanted has the traces that wait for a reading.
type wanted struct {
	kept map[trace.TraceID]keep.Reason
	// sampled has the duration of each trace's longest slow span, in nanoseconds.
	sampled map[trace.TraceID]int64
	// leftOut counts the times that a trace found no room.
	leftOut int
}

func newWanted() wanted {
	return wanted{kept: map[trace.TraceID]keep.Reason{}, sampled: map[trace.TraceID]int64{}}
}

func (w *wanted) isEmpty() bool { return len(w.kept) == 0 && len(w.sampled) == 0 }

func (w *wanted) addKept(traceID trace.TraceID, reason keep.Reason) {
	if _, has := w.kept[traceID]; has {
		return
	}
	if len(w.kept) == maxWanted {
		w.leftOut++
		return
	}
	w.kept[traceID] = reason
}

func (w *wanted) addSampled(traceID trace.TraceID, duration int64) {
	w.sampled[traceID] = max(w.sampled[traceID], duration)
	if len(w.sampled) == 2*maxWantedSampled {
		w.dropShortest()
	}
}

// dropShortest brings the sampled traces down to their limit.
func (w *wanted) dropShortest() {
	if len(w.sampled) <= maxWantedSampled {
		return
	}
	longestFirst := slices.SortedFunc(maps.Keys(w.sampled), func(a, b trace.TraceID) int {
		return cmp.Compare(w.sampled[b], w.sampled[a])
	})
	for _, traceID := range longestFirst[maxWantedSampled:] {
		delete(w.sampled, traceID)
		w.leftOut++
	}
}

// merge returns the traces of a reading, given those of the last one that had open spans. It uses w up.
func (w *wanted) merge(followed map[trace.TraceID]keep.Reason) map[trace.TraceID]keep.Reason {
	for traceID, reason := range followed {
		if reason != keep.NotKept {
			w.addKept(traceID, reason)
		}
	}
	w.dropShortest()
	traces := w.kept
	for traceID := range w.sampled {
		if _, isKept := traces[traceID]; !isKept {
			traces[traceID] = keep.NotKept
		}
	}
	for traceID := range followed {
		if _, has := traces[traceID]; !has && len(traces) < maxWanted {
			traces[traceID] = keep.NotKept
		}
	}
	return traces
}
