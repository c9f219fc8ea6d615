package output

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// Requests regroups the batches of src so that each takes at most maxBytes as
// protobuf. A span that is larger by itself goes alone.
func Requests(src Source, maxBytes int) Source {
	return func(yield func(otlpdata.Batch) error) error {
		p := packer{yield: yield, max: maxBytes, decoded: ptrace.NewTraces()}
		if err := src(p.add); err != nil {
			return err
		}
		return p.flush()
	}
}

// fieldBytes bounds the tag and the length before a message.
const fieldBytes = 6

// A packer fills one request at a time.
type packer struct {
	yield func(otlpdata.Batch) error
	max   int

	request []byte
	// resources counts the ResourceSpans of the request.
	resources int
	// decoded has those of them that came as pdata too. If that is all of them,
	// the request need not be decoded again.
	decoded ptrace.Traces
}

func (p *packer) flush() error {
	if p.resources == 0 {
		return nil
	}
	b := otlpdata.Both(p.request, p.decoded)
	if p.decoded.ResourceSpans().Len() < p.resources {
		spans := 0
		for range wire.Spans(p.request) {
			spans++
		}
		b = otlpdata.Encoded(p.request, spans)
	}
	p.request, p.resources, p.decoded = p.request[:0], 0, ptrace.NewTraces()
	return p.yield(b)
}

func (p *packer) add(b otlpdata.Batch) error {
	request, err := b.Request()
	if err != nil {
		return err
	}
	next := 0
	for resourceSpans := range wire.Contents(request, wire.RequestItem) {
		fits := fieldBytes+len(resourceSpans) <= p.max
		if fits {
			err = p.put(resourceSpans)
		} else {
			err = p.split(resourceSpans)
		}
		if err != nil {
			return err
		}
		if fits && b.HasTraces() {
			td, _ := b.Traces() // There is nothing to decode.
			td.ResourceSpans().At(next).MoveTo(p.decoded.ResourceSpans().AppendEmpty())
		}
		next++
	}
	return nil
}

// put adds a ResourceSpans to the request, or to the next if there is no room.
func (p *packer) put(resourceSpans []byte) error {
	if len(p.request)+fieldBytes+len(resourceSpans) > p.max {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.request = wire.AppendBytes(p.request, wire.RequestItem, resourceSpans)
	p.resources++
	return nil
}

// split puts each scope of a ResourceSpans, in as many parts as it takes.
func (p *packer) split(resourceSpans []byte) error {
	// Scopes without spans go with every part, as the resource does: they hold
	// the schemas of its events.
	var shared []byte
	var scopes [][]byte
	for f := range wire.Fields(resourceSpans) {
		if f.Tag == wire.GroupItem && wire.Has(f.Content, wire.GroupItem) {
			scopes = append(scopes, f.Content)
		} else {
			shared = append(shared, f.Whole...)
		}
	}
	for _, scopeSpans := range scopes {
		if err := p.splitScope(shared, scopeSpans); err != nil {
			return err
		}
	}
	return nil
}

// splitScope puts the spans of a ScopeSpans, in parts that each start with shared.
func (p *packer) splitScope(shared, scopeSpans []byte) error {
	var scope, part []byte
	var spans [][]byte
	for f := range wire.Fields(scopeSpans) {
		if f.Tag == wire.GroupItem {
			spans = append(spans, f.Whole)
		} else {
			scope = append(scope, f.Whole...)
		}
	}
	for len(spans) > 0 {
		var start int
		part, start = wire.Open(append(part[:0], shared...), wire.GroupItem)
		part = append(append(part, scope...), spans[0]...)
		spans = spans[1:]
		for len(spans) > 0 && 2*fieldBytes+len(part)+len(spans[0]) <= p.max {
			part = append(part, spans[0]...)
			spans = spans[1:]
		}
		part = wire.Close(part, start)
		if err := p.put(part); err != nil {
			return err
		}
	}
	return nil
}
