package otlp

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// decodeWithinLimit is decode for a request that is yet to be held to the limit on items.
func (r *reader) decodeWithinLimit(request []byte) (td ptrace.Traces, ok bool, err error) {
	// An item takes two bytes at least, so a short request is safe to decode before it is counted.
	if len(request)/2 > r.limits.ItemLimit() {
		if err := r.checkItems(request); err != nil {
			return td, false, err
		}
		td, ok = r.decode(request)
		return td, ok, nil
	}
	td, ok = r.decode(request)
	if !ok || isDense(td, len(request)) {
		err = r.checkItems(request)
	}
	return td, ok, err
}

// checkItems counts a request, and returns the limit that it breaks.
func (r *reader) checkItems(request []byte) error {
	r.items.Add(wire.RequestMessage, request)
	return r.limits.CheckEncoded(r.items)
}

// decode reports whether a request is well formed. pdata takes some fields that are not,
// and so would decode items that were never counted. In a small request those are few.
func (r *reader) decode(request []byte) (ptrace.Traces, bool) {
	if r.items.Uncounted > 0 && len(request) > batchBytes {
		var own wire.Items
		own.Add(wire.RequestMessage, request)
		if own.Uncounted > 0 {
			return ptrace.Traces{}, false
		}
	}
	td, err := otlpdata.Decode(request)
	return td, err == nil
}

// usualItemBytes is less than the items of real spans take on average.
const usualItemBytes = 16

// isDense reports whether a request of a size has so many items that many may be empty.
// Telling that from pdata takes a fraction of the time that counting them in the request does.
func isDense(td ptrace.Traces, size int) bool {
	items := 0
	for _, rs := range td.ResourceSpans().All() {
		items += 1 + rs.ScopeSpans().Len() + itemsOfMap(rs.Resource().Attributes())
		for _, ss := range rs.ScopeSpans().All() {
			items += ss.Spans().Len() + itemsOfMap(ss.Scope().Attributes())
			for _, span := range ss.Spans().All() {
				items += itemsOfSpan(span)
			}
		}
	}
	return items*usualItemBytes > size
}

func itemsOfSpan(span ptrace.Span) int {
	items := itemsOfMap(span.Attributes())
	for _, event := range span.Events().All() {
		items += 1 + itemsOfMap(event.Attributes())
	}
	for _, link := range span.Links().All() {
		items += 1 + itemsOfMap(link.Attributes())
	}
	return items
}

// itemsOfMap recurses only as deep as pdata decodes.
func itemsOfMap(m pcommon.Map) int {
	items := m.Len()
	for _, v := range m.All() {
		items += itemsOfValue(v)
	}
	return items
}

func itemsOfValue(v pcommon.Value) (items int) {
	switch v.Type() {
	case pcommon.ValueTypeMap:
		return itemsOfMap(v.Map())
	case pcommon.ValueTypeSlice:
		for _, element := range v.Slice().All() {
			items += 1 + itemsOfValue(element)
		}
	default:
	}
	return items
}
