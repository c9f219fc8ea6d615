package keepprocessor

import (
	"encoding/binary"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// A headSample is the traces that the Go SDK's TraceIDRatioBased samples: those whose
// id ends in a number under this one.
type headSample uint64

func newHeadSample(ratio float64) headSample { return headSample(ratio * (1 << 63)) }

// has includes the spans without a trace id, which no notice could ever name.
func (h headSample) has(id pcommon.TraceID) bool {
	return binary.BigEndian.Uint64(id[8:])>>1 < uint64(h) || id.IsEmpty()
}

// A triage tells the spans of a request that pass at once from those to hold.
type triage struct {
	td ptrace.Traces
	// toHold says of each span, in order, whether it is held. It is nil if none is.
	toHold []bool
	held   int
	// keptElsewhere has the traces of the spans that came marked as kept.
	keptElsewhere []keep.Notice
}

func newTriage(td ptrace.Traces, head headSample) triage {
	t := triage{td: td}
	number := 0
	for _, rs := range td.ResourceSpans().All() {
		hasDecided := isTrue(rs.Resource().Attributes(), marker.KeyFollowsNotices)
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				switch {
				case head.has(span.TraceID()):
				case isMarkedAsKept(span):
					t.noteKept(span)
				case !hasDecided:
					t.noteHeld(number)
				}
				number++
			}
		}
	}
	return t
}

func isMarkedAsKept(span ptrace.Span) bool {
	_, found := span.Attributes().Get(marker.KeyKept)
	return found
}

func (t *triage) noteKept(span ptrace.Span) {
	traceID := trace.TraceID(span.TraceID())
	if n := len(t.keptElsewhere); n == 0 || t.keptElsewhere[n-1].TraceID != traceID {
		start := int64(min(span.StartTimestamp(), math.MaxInt64))
		t.keptElsewhere = append(t.keptElsewhere, keep.Notice{TraceID: traceID, Time: start})
	}
}

func (t *triage) noteHeld(number int) {
	if t.toHold == nil {
		t.toHold = make([]bool, t.td.SpanCount())
	}
	t.toHold[number] = true
	t.held++
}

// passing returns a copy of the spans that pass at once, with the schemas of their resources.
func (t *triage) passing() ptrace.Traces {
	passing, toHold := ptrace.NewTraces(), t.toHold
	for _, rs := range t.td.ResourceSpans().All() {
		scopes, passes := ptrace.NewScopeSpansSlice(), false
		for _, ss := range rs.ScopeSpans().All() {
			spans := copyPassing(ss.Spans(), toHold)
			toHold = toHold[ss.Spans().Len():]
			passes = passes || spans.Len() > 0
			if spans.Len() > 0 || otlpdata.HasSchema(ss) {
				scope := scopes.AppendEmpty()
				ss.Scope().CopyTo(scope.Scope())
				scope.SetSchemaUrl(ss.SchemaUrl())
				spans.MoveAndAppendTo(scope.Spans())
			}
		}
		if passes {
			resource := passing.ResourceSpans().AppendEmpty()
			rs.Resource().CopyTo(resource.Resource())
			resource.SetSchemaUrl(rs.SchemaUrl())
			scopes.MoveAndAppendTo(resource.ScopeSpans())
		}
	}
	return passing
}

func copyPassing(spans ptrace.SpanSlice, toHold []bool) ptrace.SpanSlice {
	passing := ptrace.NewSpanSlice()
	for i, span := range spans.All() {
		if !toHold[i] {
			span.CopyTo(passing.AppendEmpty())
		}
	}
	return passing
}

// encodeHeld returns the spans to hold, and what speaks for their traces.
func (t *triage) encodeHeld(tenant string, j *judge) (spans []heldSpan, questions []question) {
	spans = make([]heldSpan, 0, t.held)
	toHold := t.toHold
	for _, resource := range bytrace.Encode(t.td) {
		from := j.senderOf(tenant, resource.Data.Resource())
		header, schemas := string(resource.Header), schemasOf(resource)
		for _, scope := range resource.Scopes {
			plain := &origin{tenant: tenant, resource: header, scope: string(scope.Header)}
			withSchemas := &origin{tenant: tenant, resource: header, scope: plain.scope, schemas: schemas}
			for i, span := range scope.Data.Spans().All() {
				if !toHold[i] {
					continue
				}
				held := heldSpan{trace.TraceID(span.TraceID()), plain, scope.Spans[i].Content}
				if schemas != "" && span.Events().Len() > 0 {
					held.origin = withSchemas
				}
				spans = append(spans, held)
				questions = j.appendQuestions(questions, span, from)
			}
			toHold = toHold[len(scope.Spans):]
		}
	}
	return spans, questions
}

// schemasOf returns the list of the scopes that stand for marker types.
func schemasOf(resource bytrace.Resource) string {
	var list []byte
	for _, scope := range resource.Scopes {
		if otlpdata.HasSchema(scope.Data) {
			list = appendList(list, scope.Header)
		}
	}
	return string(list)
}
