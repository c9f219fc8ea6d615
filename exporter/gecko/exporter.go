package gecko

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// A SpanExporter holds the spans of an OpenTelemetry SDK in memory, and writes
// them as one profile when it is shut down. It suits tests and programs that
// end; it sets no bound on what it holds.
type SpanExporter struct {
	path string

	mu      sync.Mutex
	builder *Builder // Nil after Shutdown.
}

var _ sdktrace.SpanExporter = (*SpanExporter)(nil)

// NewSpanExporter returns an exporter that writes the file at path. It does no
// I/O before then, so it is fit for [sdktrace.WithSyncer], which drops no span.
func NewSpanExporter(path string, options ...Option) *SpanExporter {
	return &SpanExporter{path: path, builder: NewBuilder(options...)}
}

// ExportSpans adds spans to the profile.
func (e *SpanExporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	td := toTraces(spans)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.builder == nil {
		return errors.New("gecko: spans came after Shutdown, and are not in " + e.path)
	}
	e.builder.Add(td)
	return nil
}

// Shutdown writes the profile, whole or not at all. Later calls do nothing.
// It ignores the context: giving up would lose every span.
func (e *SpanExporter) Shutdown(context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	b := e.builder
	if b == nil {
		return nil
	}
	e.builder = nil
	err := atomicfile.Write(e.path, 0o644, func(w io.Writer) error {
		_, err := b.WriteTo(w)
		return err
	})
	if err != nil {
		return fmt.Errorf("gecko: %w", err)
	}
	return nil
}

func toTraces(spans []sdktrace.ReadOnlySpan) ptrace.Traces {
	td := ptrace.NewTraces()
	var rs ptrace.ResourceSpans
	var ss ptrace.ScopeSpans
	for i, s := range spans {
		newResource := i == 0 || s.Resource() != spans[i-1].Resource()
		if newResource {
			rs = td.ResourceSpans().AppendEmpty()
			rs.SetSchemaUrl(s.Resource().SchemaURL())
			attrconv.Put(rs.Resource().Attributes(), s.Resource().Attributes())
		}
		if scope := s.InstrumentationScope(); newResource || scope != spans[i-1].InstrumentationScope() {
			ss = rs.ScopeSpans().AppendEmpty()
			ss.SetSchemaUrl(scope.SchemaURL)
			ss.Scope().SetName(scope.Name)
			ss.Scope().SetVersion(scope.Version)
			attrconv.Put(ss.Scope().Attributes(), scope.Attributes.ToSlice())
		}
		copySpan(ss.Spans().AppendEmpty(), s)
	}
	return td
}

var statusCodes = map[codes.Code]ptrace.StatusCode{codes.Ok: ptrace.StatusCodeOk, codes.Error: ptrace.StatusCodeError}

func copySpan(dst ptrace.Span, s sdktrace.ReadOnlySpan) {
	sc := s.SpanContext()
	dst.SetTraceID(pcommon.TraceID(sc.TraceID()))
	dst.SetSpanID(pcommon.SpanID(sc.SpanID()))
	dst.SetParentSpanID(pcommon.SpanID(s.Parent().SpanID()))
	dst.TraceState().FromRaw(sc.TraceState().String())
	dst.SetFlags(otlpFlags(sc.TraceFlags(), s.Parent().IsRemote()))
	dst.SetName(s.Name())
	dst.SetKind(ptrace.SpanKind(s.SpanKind()))
	dst.SetStartTimestamp(pcommon.NewTimestampFromTime(s.StartTime()))
	dst.SetEndTimestamp(pcommon.NewTimestampFromTime(s.EndTime()))
	dst.Status().SetCode(statusCodes[s.Status().Code])
	dst.Status().SetMessage(s.Status().Description)
	attrconv.Put(dst.Attributes(), s.Attributes())
	dst.SetDroppedAttributesCount(uint32(s.DroppedAttributes()))
	dst.SetDroppedEventsCount(uint32(s.DroppedEvents()))
	dst.SetDroppedLinksCount(uint32(s.DroppedLinks()))
	for _, e := range s.Events() {
		event := dst.Events().AppendEmpty()
		event.SetName(e.Name)
		event.SetTimestamp(pcommon.NewTimestampFromTime(e.Time))
		attrconv.Put(event.Attributes(), e.Attributes)
		event.SetDroppedAttributesCount(uint32(e.DroppedAttributeCount))
	}
	for _, l := range s.Links() {
		link := dst.Links().AppendEmpty()
		link.SetTraceID(pcommon.TraceID(l.SpanContext.TraceID()))
		link.SetSpanID(pcommon.SpanID(l.SpanContext.SpanID()))
		link.TraceState().FromRaw(l.SpanContext.TraceState().String())
		link.SetFlags(otlpFlags(l.SpanContext.TraceFlags(), l.SpanContext.IsRemote()))
		attrconv.Put(link.Attributes(), l.Attributes)
		link.SetDroppedAttributesCount(uint32(l.DroppedAttributeCount))
	}
}

func otlpFlags(flags trace.TraceFlags, remote bool) uint32 {
	const knowsRemote, isRemote = 0x100, 0x200
	if remote {
		return uint32(flags) | knowsRemote | isRemote
	}
	return uint32(flags) | knowsRemote
}
