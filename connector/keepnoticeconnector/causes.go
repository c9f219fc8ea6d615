package keepnoticeconnector

import (
	"iter"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// noticesOf returns a notice for each trace that has a cause in td, in the order of the causes.
func noticesOf(td ptrace.Traces) []keep.Notice {
	var notices []keep.Notice
	indexOf := map[pcommon.TraceID]int{}
	for span := range spansOf(td) {
		reason, isCause := causeOf(span)
		if !isCause || span.TraceID().IsEmpty() {
			continue
		}
		if _, isKnown := indexOf[span.TraceID()]; !isKnown {
			indexOf[span.TraceID()] = len(notices)
			notices = append(notices, keep.Notice{TraceID: trace.TraceID(span.TraceID()), Reason: reason})
		}
	}
	if len(notices) == 0 {
		return nil
	}

	for span := range spansOf(td) {
		i, isNoticed := indexOf[span.TraceID()]
		if !isNoticed {
			continue
		}
		start := startOf(span)
		if start > 0 && (notices[i].Time == 0 || start < notices[i].Time) {
			notices[i].Time = start
		}
	}
	return notices
}

func spansOf(td ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range td.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

// causeOf reports whether a span causes a notice. The reason is NotKept if the span gives
// none that this release knows. It runs on every span, so it reads the attributes once.
func causeOf(span ptrace.Span) (reason keep.Reason, isCause bool) {
	var isKept, isHang, isCrash, isUnfinished bool
	for key, value := range span.Attributes().All() {
		switch key {
		case marker.KeyKept:
			isKept = value.Bool()
		case marker.KeyKeptReason:
			reason = keep.ReasonNamed(value.Str())
		case marker.KeyHungName:
			isHang = true
		case marker.KeyCrash:
			isCrash = value.Bool()
		case marker.KeyUnfinished:
			isUnfinished = value.Bool()
		}
	}
	switch {
	case isKept && reason != keep.Noticed:
		return reason, true
	case isHang:
		return keep.Hang, true
	case isCrash || isUnfinished && !isMappedInterval(span):
		return keep.Unfinished, true
	}
	return keep.NotKept, false
}

// isMappedInterval reports whether a span has the attributes that describe a marker.
//
// An interval without an end does not show that a process died. marker_map gives up on
// thousands at once when it stops or is full, and otherwise minutes after any ring has
// wrapped. Where a process did die, the span around the interval is unfinished too.
func isMappedInterval(span ptrace.Span) bool {
	for key := range span.Attributes().All() {
		if strings.HasPrefix(key, "marker.") {
			return true
		}
	}
	return false
}

// startOf returns a span's start in Unix nanoseconds. A hang stands for its parent, which
// is still open, and so has the start of that.
func startOf(span ptrace.Span) int64 {
	start := int64(span.StartTimestamp())
	if open, isHang := span.Attributes().Get(marker.KeyHungFor); isHang && open.Int() > 0 && open.Int() < start {
		return start - open.Int()
	}
	return start
}
