package keepnoticeconnector

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// noticesOf returns a notice for each trace that has a cause in td, in the order of the causes.
func noticesOf(td ptrace.Traces) []keep.Notice {
	var notices []keep.Notice
	indexOf := map[pcommon.TraceID]int{}
	for span := range otlpdata.Spans(td) {
		reason, isCause := noticelog.CauseOf(span)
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

	for span := range otlpdata.Spans(td) {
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

// startOf returns a span's start in Unix nanoseconds. A hang stands for its parent, which
// is still open, and so has the start of that.
func startOf(span ptrace.Span) int64 {
	start := int64(span.StartTimestamp())
	if open, isHang := span.Attributes().Get(marker.KeyHungFor); isHang && open.Int() > 0 && open.Int() < start {
		return start - open.Int()
	}
	return start
}
