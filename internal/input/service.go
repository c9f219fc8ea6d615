package input

import (
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

const serviceKey = string(semconv.ServiceNameKey)

// nameServices returns b with a service's name in every resource.
func nameServices(b otlpdata.Batch) (otlpdata.Batch, error) {
	request, err := b.Request()
	if err != nil {
		return b, err
	}
	for resourceSpans := range wire.Contents(request, wire.RequestItem) {
		if !hasService(resourceSpans) {
			named := wire.RequestMessage.Rewrite(make([]byte, 0, len(request)), request, nameService)
			return otlpdata.Encoded(named, b.SpanCount()), nil
		}
	}
	return b, nil
}

// hasService reports whether a ResourceSpans has a service's name that is not empty.
func hasService(resourceSpans []byte) bool {
	value, _ := wire.ResourceValue(resourceSpans, serviceKey)
	named := false
	for f := range wire.Fields(value) {
		member := wire.AnyValueMessage.Member(f.Tag)
		if member != nil {
			isText := member.Kind == wire.KindString || member.Kind == wire.KindBytes
			named = !isText || len(f.Content) > 0
		}
	}
	return named
}

// nameService is the editor of a ResourceSpans that names its service if need be.
func nameService(dst []byte, _ *wire.Member, group wire.Field) ([]byte, bool) {
	if hasService(group.Content) {
		return append(dst, group.Whole...), true
	}
	dst, start := wire.Open(dst, group.Tag)
	dst = appendNamedResource(dst, group.Content)
	for f := range wire.Fields(group.Content) {
		if f.Tag != wire.GroupOwner {
			dst = append(dst, f.Whole...)
		}
	}
	return wire.Close(dst, start), true
}

// appendNamedResource appends the resource of a ResourceSpans, with the unknown
// service in the place of the empty name, or else last.
func appendNamedResource(dst, resourceSpans []byte) []byte {
	unknown := semconv.ServiceName(spantree.UnknownService)
	name := wire.AppendAttribute(nil, wire.ResourceAttribute, &unknown, wire.NoLimits)
	dst, start := wire.Open(dst, wire.GroupOwner)
	for resource := range wire.Contents(resourceSpans, wire.GroupOwner) {
		for f := range wire.Fields(resource) {
			if name != nil && f.Tag == wire.ResourceAttribute && string(wire.AttributeKey(f.Content)) == serviceKey {
				dst = append(dst, name...)
				name = nil
			} else {
				dst = append(dst, f.Whole...)
			}
		}
	}
	return wire.Close(append(dst, name...), start)
}
