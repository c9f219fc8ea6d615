package jaeger

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// A span is one span in its scope. It names its process, or carries it.
type span struct {
	scope     ptrace.ScopeSpans
	processID string
	process   pcommon.Map
}

type reference struct {
	childOf bool
	trace   pcommon.TraceID
	span    pcommon.SpanID
}

func (r *reader) span() (span, bool) {
	out := span{scope: ptrace.NewScopeSpans(), process: pcommon.NewMap()}
	s := out.scope.Spans().AppendEmpty()
	var (
		self, parent reference
		references   []reference
		duration     int64
		ok           = r.d.Kind() == '{'
	)
	for name := range r.d.Object() {
		switch string(name) {
		case "traceID":
			ok = r.d.HexID(self.trace[:], "trace id") && ok
		case "spanID":
			ok = r.d.HexID(self.span[:], "span id") && ok
		case "parentSpanID":
			ok = r.d.HexID(parent.span[:], "span id") && ok
		case "operationName":
			s.SetName(r.d.Str())
		case "references":
			references = r.references()
		case "startTime":
			s.SetStartTimestamp(r.time())
		case "duration":
			duration = r.nanoseconds()
		case "flags":
			const sampled = 1
			s.SetFlags(uint32(r.d.Uint() & sampled))
		case "tags":
			r.tags(s.Attributes())
		case "logs":
			for range r.d.Array() {
				r.log(s.Events().AppendEmpty())
			}
		case "warnings":
			r.warnings()
		case "processID":
			out.processID = r.d.Str()
		case "process":
			out.process = r.process()
		default:
			r.d.Skip()
		}
	}
	if !ok || r.d.Failed() {
		return span{}, false
	}
	if duration < 0 || duration > math.MaxInt64-int64(s.StartTimestamp()) {
		duration = 0
		r.clamped++
	}
	s.SetEndTimestamp(s.StartTimestamp() + pcommon.Timestamp(duration))
	s.SetTraceID(self.trace)
	s.SetSpanID(self.span)
	s.SetParentSpanID(parent.span)
	relate(s, references)
	liftTags(s, out.scope.Scope())
	return out, true
}

// nanoseconds reads a count of microseconds. It is negative if out of range:
// Jaeger writes a negative duration as an unsigned number.
func (r *reader) nanoseconds() int64 {
	text := r.d.Text()
	if len(text) == 0 {
		return 0
	}
	if n, ok := jsonstream.ParseInt(text); ok && n >= 0 && n <= math.MaxInt64/1000 {
		return n * 1000
	}
	n, ok := jsonstream.Whole(text, 1000)
	if !ok {
		r.d.Damagef("%.40q is not a number of microseconds", text)
		return 0
	}
	if !n.IsInt64() {
		return -1
	}
	return n.Int64()
}

func (r *reader) time() pcommon.Timestamp {
	n := r.nanoseconds()
	if n < 0 {
		r.d.Damagef("a time lies outside the years 1970 to 2262")
		return 0
	}
	return pcommon.Timestamp(n)
}

func (r *reader) references() []reference {
	var all []reference
	for range r.d.Array() {
		var ref reference
		ok := true
		for name := range r.d.Object() {
			switch string(name) {
			case "refType":
				ref.childOf = string(r.d.Text()) == "CHILD_OF"
			case "traceID":
				ok = r.d.HexID(ref.trace[:], "trace id") && ok
			case "spanID":
				ok = r.d.HexID(ref.span[:], "span id") && ok
			default:
				r.d.Skip()
			}
		}
		if ok && !ref.span.IsEmpty() {
			all = append(all, ref)
		}
	}
	return all
}

// relate makes the first CHILD_OF within the trace the parent, and every other
// reference a link. With no such CHILD_OF, the first FOLLOWS_FROM within the trace
// is the parent, as in Jaeger. It stays a link too, with OpenTelemetry's mark for that.
func relate(s ptrace.Span, references []reference) {
	for _, ref := range references {
		if ref.trace.IsEmpty() {
			ref.trace = s.TraceID()
		}
		if ref.childOf && ref.trace == s.TraceID() && (s.ParentSpanID().IsEmpty() || s.ParentSpanID() == ref.span) {
			s.SetParentSpanID(ref.span)
			continue
		}
		link := s.Links().AppendEmpty()
		link.SetTraceID(ref.trace)
		link.SetSpanID(ref.span)
	}
	for _, link := range s.Links().All() {
		if s.ParentSpanID().IsEmpty() && link.TraceID() == s.TraceID() {
			s.SetParentSpanID(link.SpanID())
			link.Attributes().PutStr("opentracing.ref_type", "follows_from")
		}
	}
}

func (r *reader) log(e ptrace.SpanEvent) {
	for name := range r.d.Object() {
		switch string(name) {
		case "timestamp":
			e.SetTimestamp(r.time())
		case "fields":
			r.tags(e.Attributes())
		default:
			r.d.Skip()
		}
	}
	e.SetName(take(e.Attributes(), "event"))
}
