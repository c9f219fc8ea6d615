package otlpdata

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

var unmarshaler ptrace.ProtoUnmarshaler

// Decode returns what pdata's own decoder returns for a request, which may be malformed.
//
// That decoder allocates each key and text, and grows each list of attributes step by
// step. So Decode fills in plain spans itself, sharing equal texts, and leaves the rest to pdata.
func Decode(request []byte) (ptrace.Traces, error) {
	if td, ok := decodeMostlyPlain(request); ok {
		return td, nil
	}
	return unmarshaler.UnmarshalTraces(request)
}

// decodeMostlyPlain reports false for a request that is malformed, or that pdata decodes quicker by itself.
func decodeMostlyPlain(request []byte) (td ptrace.Traces, ok bool) {
	shell, isUsual := appendWithoutSpans(nil, wire.RequestMessage, request)
	if !isUsual {
		return td, false
	}
	td, err := unmarshaler.UnmarshalTraces(shell)
	if err != nil {
		return td, false
	}
	var spans spanDecoder
	resource := 0
	for resourceSpans := range wire.Contents(request, wire.RequestItem) {
		if !spans.decodeScopes(td.ResourceSpans().At(resource).ScopeSpans(), resourceSpans) {
			return td, false
		}
		resource++
	}
	return td, true
}

// appendWithoutSpans appends the fields of a request, a ResourceSpans or a ScopeSpans, less the spans
// in them. It reports false if one of those messages has a field that is malformed, unknown or out of date.
func appendWithoutSpans(shell []byte, m *wire.Message, message []byte) (_ []byte, isUsual bool) {
	for len(message) > 0 {
		tag, start, end := wire.Next(message)
		member := m.Member(tag)
		switch {
		case member == nil || tag == wire.GroupOldItem:
			return nil, false
		case !member.Repeated:
			shell = append(shell, message[:end]...)
		case member.Message != wire.SpanMessage:
			var opened int
			shell, opened = wire.Open(shell, tag)
			shell, isUsual = appendWithoutSpans(shell, member.Message, message[start:end])
			if !isUsual {
				return nil, false
			}
			shell = wire.Close(shell, opened)
		}
		message = message[end:]
	}
	return shell, true
}

// decodeScopes gives the scopes of a resource their spans, and reports as [decodeMostlyPlain] does.
func (d *spanDecoder) decodeScopes(dst ptrace.ScopeSpansSlice, resourceSpans []byte) bool {
	scope := 0
	for scopeSpans := range wire.Contents(resourceSpans, wire.GroupItem) {
		if !d.decodeSpans(dst.At(scope).Spans(), scopeSpans) {
			return false
		}
		scope++
	}
	return true
}

// plainPerOther is how many plain spans make up for one that is tried, and then decoded again by pdata.
const plainPerOther = 4

func (d *spanDecoder) decodeSpans(dst ptrace.SpanSlice, scopeSpans []byte) bool {
	dst.EnsureCapacity(count(scopeSpans, wire.GroupItem))
	// others has the fields of the spans that are not plain, and places their indexes.
	var others []byte
	var places []int
	for len(scopeSpans) > 0 {
		tag, start, end := wire.Next(scopeSpans)
		field := scopeSpans[:end]
		scopeSpans = scopeSpans[end:]
		if tag != wire.GroupItem {
			continue
		}
		if d.fill(dst.AppendEmpty(), field[start:]) {
			d.sparePlain++
			continue
		}
		d.sparePlain -= plainPerOther
		if d.sparePlain < 0 {
			return false
		}
		others = append(others, field...)
		places = append(places, dst.Len()-1)
	}
	return len(places) == 0 || decodeOthers(dst, others, places)
}

// decodeOthers has pdata decode the fields of a ScopeSpans, and moves each span to its place in dst.
// It reports false if one is malformed.
func decodeOthers(dst ptrace.SpanSlice, fields []byte, places []int) bool {
	resourceSpans := wire.AppendBytes(nil, wire.GroupItem, fields)
	td, err := unmarshaler.UnmarshalTraces(wire.AppendBytes(nil, wire.RequestItem, resourceSpans))
	if err != nil {
		return false
	}
	for i, span := range td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
		span.MoveTo(dst.At(places[i]))
	}
	return true
}

// count returns how many fields of a message have the tag.
func count(message []byte, want wire.Tag) (n int) {
	for len(message) > 0 {
		tag, _, end := wire.Next(message)
		if tag == want {
			n++
		}
		message = message[end:]
	}
	return n
}
