package keep

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Reason says why a trace is kept. Recordings store these numbers, in four bits.
type Reason uint8

// The reasons.
const (
	// NotKept is no reason.
	NotKept Reason = iota
	// Slow says that a span took, or has been open for, longer than [Policy.Slow].
	Slow
	// Error says that a local root failed.
	Error
	// Call says that the program asked for the trace.
	Call
	// Rule says that a span met a rule of the user's.
	Rule
	// Percentile says that a local root was slower than [Policy.Percentile] of its kind.
	Percentile
	// Hang says that a span was open for so long that it counts as hung.
	Hang
	// Unfinished says that a process ended while a span of the trace was open.
	Unfinished
	// Noticed says that another process has kept the trace.
	Noticed
	// Holder says that the trace held a lock for which a kept one waited.
	Holder

	// Reasons is the length of an array that has an element for each.
	Reasons
)

var reasonNames = [Reasons]string{
	"", "slow", "error", "call", "rule", "percentile", "hang", "unfinished", "notice", "holder",
}

// String returns the value of [marker.KeyKeptReason].
func (r Reason) String() string {
	if r >= Reasons {
		return "unknown"
	}
	return reasonNames[r]
}

// ReasonNamed is the reverse of [Reason.String]. It returns NotKept for a name that it does not know.
func ReasonNamed(name string) Reason { return Reason(max(slices.Index(reasonNames[:], name), 0)) }

// Marks returns the attributes of a span that is kept for the reason.
func (r Reason) Marks() []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.Bool(marker.KeyKept, true),
		attribute.String(marker.KeyKeptReason, r.String()),
	}
}

// AppendMarks appends the fields of an OTLP Span as they are sent when it is kept: with
// [Reason.Marks], and [WithoutThreshold].
func AppendMarks(dst, fields []byte, reason Reason) []byte {
	for f := range wire.Fields(fields) {
		if f.Tag != wire.SpanTraceState {
			dst = append(dst, f.Whole...)
		} else if state := textWithoutThreshold(string(f.Content)); state != "" {
			dst = wire.AppendText(dst, wire.SpanTraceState, state)
		}
	}
	return wire.AppendAttributes(dst, wire.SpanAttribute, reason.Marks(), wire.NoLimits)
}

// textWithoutThreshold leaves a trace state that is not valid as it is.
func textWithoutThreshold(text string) string {
	state, err := trace.ParseTraceState(text)
	if err != nil {
		return text
	}
	return WithoutThreshold(state).String()
}

// WithoutThreshold removes th from OpenTelemetry's entry in a trace state. It says with what
// probability a span was sampled, and backends multiply by it. A kept span has none that is known.
func WithoutThreshold(state trace.TraceState) trace.TraceState {
	const key = "ot"
	parts := strings.Split(state.Get(key), ";")
	isThreshold := func(part string) bool { return strings.HasPrefix(part, "th:") }
	if !slices.ContainsFunc(parts, isThreshold) {
		return state
	}
	rest := strings.Join(slices.DeleteFunc(parts, isThreshold), ";")
	edited, err := state.Insert(key, rest)
	if err != nil { // Nothing is left of the entry.
		return state.Delete(key)
	}
	return edited
}
