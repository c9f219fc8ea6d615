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
	shell, isUsual := appendWithoutSpans(nil, wire.RequestMessage, request)
	if !isUsual {
		return unmarshaler.UnmarshalTraces(request)
	}
	td, err := unmarshaler.UnmarshalTraces(shell)
	if err != nil {
		return td, err
	}
	var spans spanDecoder
	resource := 0
	for resourceSpans := range wire.Contents(request, wire.RequestItem) {
		if err := spans.decodeScopes(td.ResourceSpans().At(resource).ScopeSpans(), resourceSpans); err != nil {
			return ptrace.Traces{}, err
		}
		resource++
	}
	return td, nil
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

// decodeScopes gives the scopes of a resource their spans.
func (d *spanDecoder) decodeScopes(dst ptrace.ScopeSpansSlice, resourceSpans []byte) error {
	scope := 0
	for scopeSpans := range wire.Contents(resourceSpans, wire.GroupItem) {
		if err := d.decodeSpans(dst.At(scope).Spans(), scopeSpans); err != nil {
			return err
		}
		scope++
	}
	return nil
}

func (d *spanDecoder) decodeSpans(dst ptrace.SpanSlice, scopeSpans []byte) error {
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
		span := dst.AppendEmpty()
		// The spans of a scope are alike. If most are not plain, trying each would cost more than it saves.
		const tries = 2
		isWorthTrying := len(places) < tries+dst.Len()/2
		if !isWorthTrying || !d.fill(span, field[start:]) {
			others = append(others, field...)
			places = append(places, dst.Len()-1)
		}
	}
	return decodeOthers(dst, others, places)
}

// decodeOthers has pdata decode the fields of a ScopeSpans, and moves each span to its place in dst.
func decodeOthers(dst ptrace.SpanSlice, fields []byte, places []int) error {
	if len(places) == 0 {
		return nil
	}
	resourceSpans := wire.AppendBytes(nil, wire.GroupItem, fields)
	td, err := unmarshaler.UnmarshalTraces(wire.AppendBytes(nil, wire.RequestItem, resourceSpans))
	if err != nil {
		return err
	}
	for i, span := range td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
		span.MoveTo(dst.At(places[i]))
	}
	return nil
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
