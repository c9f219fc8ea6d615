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

	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// A judge finds what speaks for the trace of a span. It is safe for concurrent use.
type judge struct {
	policy keep.Policy
	// percentiles is nil unless the setting is given.
	percentiles *keep.Percentiles
	rules       []rule
}

// A sender is what the spans of one resource of a request have in common. It is worked out
// once, so that the cost of a span does not grow with the size of its resource.
type sender struct {
	// digest stands for the tenant and the service.
	digest uint64
	// rules are those that match the service, as [rule.forResource] returns them.
	rules []rule
}

func (j *judge) senderOf(tenant string, resource pcommon.Resource) *sender {
	var service string
	if name, found := resource.Attributes().Get("service.name"); found {
		service = name.AsString()
	}
	s := &sender{digest: xxhash.Sum64(appendList(nil, tenant, service))}
	for _, r := range j.rules {
		if r.service.Match(service) {
			s.rules = append(s.rules, r.forResource(resource.Attributes()))
		}
	}
	return s
}

func (s *sender) hasRuleFor(span ptrace.Span) bool {
	return slices.ContainsFunc(s.rules, func(r rule) bool { return r.isMetBy(span) })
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
	cause, isHangOrDeath := noticelog.CauseOf(span) // No span that is held is marked as kept.
	isRoot := isLocalRoot(span)
	askIf(isHangOrDeath, cause)
	askIf(isRoot && hasFailed(span), keep.Error)
	askIf(j.policy.IsSlow(durationOf(span)), keep.Slow)
	askIf(isRoot && j.isSlowForItsKind(span, from), keep.Percentile)
	askIf(from.hasRuleFor(span), keep.Rule)
	return questions
}

// isSlowForItsKind also counts the span for the percentile.
func (j *judge) isSlowForItsKind(root ptrace.Span, from *sender) bool {
	if j.percentiles == nil {
		return false
	}
	// A digest bounds the memory of a kind, however long its names are.
	kind := xxhash.NewWithSeed(from.digest)
	_, _ = kind.WriteString(root.Name()) // It never fails.
	return j.percentiles.Add(strconv.FormatUint(kind.Sum64(), 36), durationOf(root))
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
