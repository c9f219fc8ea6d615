package otlpdata

import (
	"errors"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// ErrTooDeep is the error of [CheckNesting].
var ErrTooDeep = errors.New("an attribute's value nests deeper than the 100 protobuf messages that a Collector decodes")

// CheckNesting refuses what pdata encodes as protobuf but cannot decode again.
// Such a request can arrive as JSON. Once encoded, in a store or for the next hop,
// it would take the spans that are batched with it down too.
func CheckNesting(td ptrace.Traces) error {
	for _, rs := range td.ResourceSpans().All() {
		if !mapFits(rs.Resource().Attributes(), wire.MaxDepth) {
			return ErrTooDeep
		}
		for _, ss := range rs.ScopeSpans().All() {
			if !scopeFits(ss) {
				return ErrTooDeep
			}
		}
	}
	return nil
}

func scopeFits(ss ptrace.ScopeSpans) bool {
	fits := mapFits(ss.Scope().Attributes(), wire.MaxDepth)
	for _, span := range ss.Spans().All() {
		fits = fits && mapFits(span.Attributes(), wire.MaxDepth)
		for _, event := range span.Events().All() {
			fits = fits && mapFits(event.Attributes(), wire.MaxDepth)
		}
		for _, link := range span.Links().All() {
			fits = fits && mapFits(link.Attributes(), wire.MaxDepth)
		}
	}
	return fits
}

// mapFits counts a KeyValue and an AnyValue for each entry.
func mapFits(m pcommon.Map, room int) bool {
	for _, v := range m.All() {
		if !valueFits(v, room-2) {
			return false
		}
	}
	return true
}

func valueFits(v pcommon.Value, room int) bool {
	switch v.Type() {
	case pcommon.ValueTypeMap:
		return room > 0 && mapFits(v.Map(), room-1)
	case pcommon.ValueTypeSlice:
		for _, item := range v.Slice().All() {
			if room < 2 || !valueFits(item, room-2) {
				return false
			}
		}
		return room > 0
	}
	return room >= 0
}
