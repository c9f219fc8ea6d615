package explain

import (
	"encoding/binary"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/marker"
)

// spanNames remembers the names of the spans that waits link to. A wait may come after such
// a span, so every span is noted, in 16 bytes. The zero value is ready.
type spanNames struct {
	all []namedSpan
	// names has each name once, and indexes is its inverse.
	names   []string
	indexes map[string]int32
	// linked has the spans that waits link to, each with an index into names, or unknownName.
	linked map[spanKey]int32
	// isResolved says that linked is up to date with all.
	isResolved bool
}

const unknownName = -1

// A spanKey is a span id, with a digest of its trace id for tracers that count their spans from one.
type spanKey struct {
	span  pcommon.SpanID
	trace uint32
}

type namedSpan struct {
	spanKey
	name int32
}

func keyOf(trace pcommon.TraceID, span pcommon.SpanID) spanKey {
	const odd = 0x9e3779b97f4a7c15
	high, low := binary.BigEndian.Uint64(trace[:8]), binary.BigEndian.Uint64(trace[8:])
	return spanKey{span, uint32((high*odd + low) * odd >> 32)}
}

func (n *spanNames) add(s ptrace.Span) {
	if n.indexes == nil {
		n.indexes = map[string]int32{}
		n.linked = map[spanKey]int32{}
	}
	index, isKnown := n.indexes[s.Name()]
	if !isKnown {
		name := strings.Clone(s.Name()) // It may be part of a whole batch.
		index = int32(len(n.names))
		n.indexes[name] = index
		n.names = append(n.names, name)
	}
	n.all = append(n.all, namedSpan{keyOf(s.TraceID(), s.SpanID()), index})
	n.isResolved = false
	for _, link := range s.Links().All() {
		_, hasRole := link.Attributes().Get(marker.KeyWaitLink)
		if _, isWait := s.Attributes().Get(marker.KeyWait); hasRole || isWait {
			n.linked[keyOf(link.TraceID(), link.SpanID())] = unknownName
		}
	}
}

func (n *spanNames) find(key spanKey) (name string, found bool) {
	if !n.isResolved {
		for _, s := range n.all {
			if _, isLinked := n.linked[s.spanKey]; isLinked {
				n.linked[s.spanKey] = s.name
			}
		}
		n.isResolved = true
	}
	index, isLinked := n.linked[key]
	if !isLinked || index == unknownName {
		return "", false
	}
	return n.names[index], true
}

// SpanName returns the name of a span that a wait links to. If the input lacks the span but has
// its trace, it returns the name of the trace.
func (x *LinkIndex) SpanName(trace pcommon.TraceID, span pcommon.SpanID) (name string, inInput bool) {
	linked := x.Describe(trace)
	if !linked.InInput {
		return "", false
	}
	name, found := x.spans.find(keyOf(trace, span))
	if !found {
		return linked.Name, true
	}
	if x.HideInName != nil {
		name = x.HideInName(name, redact.Place{Trace: trace, Span: span})
	}
	return name, true
}
