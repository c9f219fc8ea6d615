package replay

import (
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// A Death is what the runtime reported of a crash.
//
// It goes on the innermost open span of the goroutine that died, or else on that of a
// goroutine which had started that one. But a panic runs deferred calls, which may have ended
// the goroutine's spans, and the backend may have those. Then, as when there is no span to
// blame, it goes on a span of its own, named "crash".
type Death struct {
	// Type and Message are as in [traceback.Cause].
	Type, Message string
	// Stack is that of the goroutine that died, if one did.
	Stack marker.Stack

	// culprit is the open span that it goes on. If that is zero, own is its own span.
	culprit record.IDs
	own     Item
}

// String returns the type, and the start of the message's first line.
func (d *Death) String() string {
	line, _, _ := strings.Cut(d.Message, "\n")
	return fmt.Sprintf("%s: %.500s", d.Type, line)
}

// readCrash follows the indexing of the records.
func (r *Run) readCrash() {
	if r.Crash == nil || len(r.Crash.Report) == 0 {
		return
	}
	dump := traceback.Parse(strings.ToValidUTF8(string(r.Crash.Report), "\uFFFD"))
	cause := dump.Cause()
	r.Death = &Death{Type: cause.Type, Message: cause.Message}
	if r.Crash.Hides&ring.HidesMessage != 0 {
		r.Death.Message = redact.Text
	}
	if r.Crash.Hides&ring.HidesStacks == 0 {
		r.noteLastStands(&dump)
		if cause.Goroutine != nil {
			r.Death.Stack = cause.Goroutine.Stack
		}
	}

	var culprit, parent record.Span
	if cause.Goroutine != nil {
		culprit, parent = r.blame(&dump, cause.Goroutine)
	}
	if culprit != nil {
		r.Death.culprit = culprit.IDs()
		return
	}
	r.Death.own = Item{Position: r.Crash.Position, Acks: r.Crash.Acks}
	r.Death.own.Payload = r.crashSpan(parent)
}

// blame returns the open span to put a death on, or else the ended span to put it under.
// Both are nil if no span is known to have led to it.
func (r *Run) blame(dump *traceback.Dump, dead *traceback.Goroutine) (open, ended record.Span) {
	innermost := r.innermostOpenSpans()
	if innermost[dead.ID] == nil && slices.ContainsFunc(dead.Stack, isEndOfSpan) {
		return nil, r.lastEndedSpan(dead.ID)
	}
	for _, id := range dump.Lineage(dead) {
		if innermost[id] != nil {
			return innermost[id], nil
		}
	}
	return nil, nil
}

// isEndOfSpan reports whether a frame is a recorder's or the SDK's End. That is on the stack
// of a crash only if it has recorded the panic, and raised it again.
func isEndOfSpan(frame marker.Frame) bool {
	return strings.HasSuffix(frame.Function, "/bridge.(*span).End") ||
		strings.Contains(frame.Function, "/sdk/trace.(*recordingSpan).End")
}

// noteLastStands leaves out the goroutines that the report lacks, since it may be cut short.
func (r *Run) noteLastStands(dump *traceback.Dump) {
	wanted := map[int64]bool{}
	for _, item := range slices.Concat(r.openSpans, r.openMarkers) {
		if id, _ := record.GoroutineOf(item.Payload); id != 0 {
			wanted[id] = true
		}
	}
	for _, stand := range dump.Stands(wanted) {
		if stand.Stack != "" || len(stand.Started) > 0 {
			r.noteSighting(sighting{&stand, r.Last})
		}
	}
}

// innermostOpenSpans returns the open span that each goroutine started last.
func (r *Run) innermostOpenSpans() map[int64]record.Span {
	innermost := map[int64]record.Span{}
	for _, item := range r.openSpans {
		s := record.Span(item.Payload)
		if known := innermost[s.Goroutine()]; known == nil || s.Start() >= known.Start() {
			innermost[s.Goroutine()] = s
		}
	}
	return innermost
}

// lastEndedSpan returns the one that ended last of those that a goroutine started, or nil.
func (r *Run) lastEndedSpan(goroutine int64) (last record.Span) {
	r.Visit(func(rec ring.Record) {
		s, ok := record.AsSpan(itemOf(rec).Payload)
		if ok && s.Goroutine() == goroutine && (last == nil || s.End() >= last.End()) {
			last = s
		}
	})
	return last
}

// crashSpan returns a span for the death alone, with ids that every reader of the run agrees on.
func (r *Run) crashSpan(parent record.Span) record.Span {
	// No record has the sequence number zero, so no marker has these ids.
	id := func(n uint32) trace.SpanID { return record.SpanID(record.PositionID(r.ID, 0, n)) }
	ids := record.IDs{Span: id(0)}
	head := record.SpanHead{
		Start: r.Last, Scope: r.Crash.Scope, Flags: trace.FlagsSampled, Kind: trace.SpanKindInternal,
	}
	if parent != nil {
		ids.Trace, head.Parent = parent.IDs().Trace, parent.IDs().Span
		head.Start, head.ParentFlags = parent.End(), trace.FlagsSampled
		// In flight mode, the request that ended the process may not have been sampled.
		r.openTraces[ids.Trace] = true
	} else {
		high, low := id(1), id(2)
		ids.Trace = trace.TraceID(append(high[:], low[:]...))
	}
	s := record.StartSpan(nil, &ids, &head)
	s.SetEnd(head.Start)
	if parent != nil && parent.Mirrored() { // Its provider may have hidden the panic on the parent.
		s.SetMirrored()
	}
	return r.Death.appendTo(wire.AppendText(s, wire.SpanName, "crash"), head.Start)
}

// appendTo appends an exception, a status and a flag to a span.
func (d *Death) appendTo(span record.Span, unixNano int64) record.Span {
	attrs := []attribute.KeyValue{semconv.ExceptionType(d.Type), semconv.ExceptionMessage(d.Message)}
	if len(d.Stack) > 0 {
		attrs = append(attrs, semconv.ExceptionStacktrace(d.Stack.String()))
	}
	span = wire.AppendEvent(span, semconv.ExceptionEventName, unixNano, attrs, noLimits)
	// The status has no message, which a redaction of exception.message would not reach.
	return wire.AppendFlag(wire.AppendStatus(span, codes.Error, d.Type), marker.KeyCrash)
}
