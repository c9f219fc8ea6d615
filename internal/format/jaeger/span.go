package jaeger

import (
	"math"
	"strings"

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

// A draft is a span whose members are being read.
type draft struct {
	span
	self, parent reference
	references   []reference
	duration     int64
	// fields are the tags that Elasticsearch keeps as an object.
	fields pcommon.Map
	// named says that the span has an operationName, and bad that it has an id that cannot be read.
	named, bad bool
}

func newDraft() draft {
	out := span{scope: ptrace.NewScopeSpans(), process: pcommon.NewMap()}
	out.scope.Spans().AppendEmpty()
	return draft{span: out, fields: pcommon.NewMap()}
}

func (r *reader) span() (span, bool) {
	d := newDraft()
	d.bad = r.d.Kind() != '{'
	for name := range r.d.Object() {
		if !r.member(&d, name) {
			r.d.SkipUnknown()
		}
	}
	return r.complete(&d)
}

// loneMember reads a member of an object that is no trace so far. It adds the
// member to d, which it makes if need be, if spans have such a member.
func (r *reader) loneMember(d *draft, name []byte) *draft {
	if d == nil {
		d = new(newDraft())
	}
	if !r.member(d, name) {
		r.d.Skip()
	}
	return d
}

// member reads a member of a span. It reports false, and reads nothing, if spans have no such member.
func (r *reader) member(d *draft, name []byte) bool {
	s := d.scope.Spans().At(0)
	switch string(name) {
	case "traceID":
		d.bad = !r.d.HexID(d.self.trace[:], "trace id") || d.bad
	case "spanID":
		d.bad = !r.d.HexID(d.self.span[:], "span id") || d.bad
	case "parentSpanID":
		d.bad = !r.d.HexID(d.parent.span[:], "span id") || d.bad
	case "operationName":
		d.named = true
		s.SetName(r.d.Str())
	case "references":
		d.references = r.references()
	case "startTime":
		s.SetStartTimestamp(r.time())
	case "duration":
		d.duration = r.nanoseconds()
	case "flags":
		const sampled = 1
		s.SetFlags(uint32(r.d.Uint() & sampled))
	case "tags":
		r.tags(s.Attributes())
	case "tag":
		r.d.Map(d.fields)
	case "logs":
		for range r.d.Array() {
			r.log(s.Events().AppendEmpty())
		}
	case "processID":
		d.processID = r.d.Str()
	case "process":
		d.process = r.process()
	case "warnings":
		r.warnings()
	case "startTimeMillis", "relativeStartTime", "depth", "hasChildren", "childSpanIds",
		"childSpanCount", "subsidiarilyReferencedBy":
		r.d.Skip() // Jaeger's stores and its UI derive these.
	default:
		return false
	}
	return true
}

// complete makes a span of a draft whose members are all read.
func (r *reader) complete(d *draft) (span, bool) {
	if d.bad || r.d.Failed() {
		return span{}, false
	}
	s := d.scope.Spans().At(0)
	if d.duration < 0 || d.duration > math.MaxInt64-int64(s.StartTimestamp()) {
		d.duration = 0
		r.clamped++
	}
	s.SetEndTimestamp(s.StartTimestamp() + pcommon.Timestamp(d.duration))
	s.SetTraceID(d.self.trace)
	s.SetSpanID(d.self.span)
	s.SetParentSpanID(d.parent.span)
	relate(s, d.references)
	addFields(s.Attributes(), d.fields)
	liftTags(s, d.scope.Scope())
	r.noteUnlifted(s.Attributes())
	return d.span, true
}

// nanoseconds reads a count of microseconds. It is negative if out of range:
// Jaeger writes a negative duration as an unsigned number.
func (r *reader) nanoseconds() int64 {
	if r.d.Kind() == 'n' {
		r.d.Skip()
		r.d.Damagef("null is not a number of microseconds") // JavaScript writes NaN so.
		return 0
	}
	text := r.d.Text()
	if len(text) == 0 {
		return 0
	}
	if n, ok := jsonstream.ParseInt(text); ok && n >= 0 && n <= math.MaxInt64/1000 {
		return n * 1000
	}
	// Grafana computes the number from milliseconds, as a float.
	n, ok := jsonstream.Rounded(text, 1000)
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
		ref := reference{childOf: true} // Protobuf's JSON leaves out the default type.
		ok := true
		for name := range r.d.Object() {
			switch string(name) {
			case "refType":
				ref.childOf = r.refType() == "CHILD_OF"
			case "traceID":
				ok = r.d.HexID(ref.trace[:], "trace id") && ok
			case "spanID":
				ok = r.d.HexID(ref.span[:], "span id") && ok
			case "span":
				r.d.Skip() // The UI adds a copy of the span referred to.
			default:
				r.d.SkipUnknown()
			}
		}
		if ok && !ref.span.IsEmpty() {
			all = append(all, ref)
		}
	}
	return all
}

// refType reads the type of a reference, and spells it as Jaeger's API does.
func (r *reader) refType() string {
	text := r.d.Str()
	switch strings.ToUpper(text) {
	case "CHILD_OF", "0", "":
		return "CHILD_OF"
	case "FOLLOWS_FROM", "1":
		return "FOLLOWS_FROM"
	}
	r.d.Damagef("the type %.40q is unknown, so the reference is a link", text)
	return text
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
			r.d.SkipUnknown()
		}
	}
	e.SetName(take(e.Attributes(), "event"))
}
