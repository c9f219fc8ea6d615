package keepprocessor

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// A judge finds what speaks for the trace of a span. It is safe for concurrent use.
type judge struct {
	policy keep.Policy
	// percentiles is nil unless the setting is given.
	percentiles *keep.Percentiles
	rules       []rule
}

// A sender is what the spans of one resource of a request have in common.
type sender struct {
	tenant, service string
	resource        pcommon.Map
}

func newSender(tenant string, resource pcommon.Resource) *sender {
	s := &sender{tenant: tenant, resource: resource.Attributes()}
	if name, found := s.resource.Get("service.name"); found {
		s.service = name.AsString()
	}
	return s
}

// A question asks for a trace to be kept.
type question struct {
	traceID trace.TraceID
	reason  keep.Reason
}

// appendQuestions appends one for each reason that the span gives, the most telling first.
func (j *judge) appendQuestions(questions []question, span ptrace.Span, from *sender) []question {
	askIf := func(applies bool, reason keep.Reason) {
		if applies {
			questions = append(questions, question{trace.TraceID(span.TraceID()), reason})
		}
	}
	_, isHang := span.Attributes().Get(marker.KeyHungName)
	isRoot := isLocalRoot(span)
	askIf(isTrue(span.Attributes(), marker.KeyUnfinished), keep.Unfinished)
	askIf(isHang, keep.Hang)
	askIf(isRoot && hasFailed(span), keep.Error)
	askIf(j.policy.IsSlow(durationOf(span)), keep.Slow)
	askIf(isRoot && j.isSlowForItsKind(span, from), keep.Percentile)
	askIf(slices.ContainsFunc(j.rules, func(r rule) bool { return r.isMetBy(span, from) }), keep.Rule)
	return questions
}

// isSlowForItsKind also counts the span for the percentile.
func (j *judge) isSlowForItsKind(root ptrace.Span, from *sender) bool {
	if j.percentiles == nil {
		return false
	}
	// A digest bounds the memory of a kind, however long its names are.
	kind := xxhash.Sum64(appendList(nil, from.tenant, from.service, root.Name()))
	return j.percentiles.Add(strconv.FormatUint(kind, 36), durationOf(root))
}

// isLocalRoot goes by the kind too, since many SDKs do not say whether a parent is remote.
func isLocalRoot(span ptrace.Span) bool {
	const remoteParent = uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK)
	return span.ParentSpanID().IsEmpty() || span.Flags()&remoteParent != 0 ||
		span.Kind() == ptrace.SpanKindServer || span.Kind() == ptrace.SpanKindConsumer
}

func hasFailed(span ptrace.Span) bool { return span.Status().Code() == ptrace.StatusCodeError }

// durationOf returns zero for a span that lacks a time, or ends before it starts.
func durationOf(span ptrace.Span) time.Duration {
	start, end := span.StartTimestamp(), span.EndTimestamp()
	if start == 0 || end < start {
		return 0
	}
	return time.Duration(min(end-start, math.MaxInt64))
}

func isTrue(attributes pcommon.Map, key string) bool {
	value, found := attributes.Get(key)
	return found && value.Bool()
}
