package bytrace

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A Resource is one resource of a request, both as pdata and encoded.
type Resource struct {
	Data ptrace.ResourceSpans
	// Header is the ResourceSpans message without its scopes.
	Header []byte
	Scopes []Scope
}

// A Scope is one scope of a [Resource].
type Scope struct {
	Data ptrace.ScopeSpans
	// Header is the ScopeSpans message without its spans.
	Header []byte
	// Spans has a field for each span of Data.
	Spans []wire.Field
}

// Encode returns the resources of td in order, for a holder that takes the spans one by one.
func Encode(td ptrace.Traces) []Resource {
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(td) // It has no way to fail.
	_, encoded := separate(request, wire.RequestItem)
	resources := make([]Resource, len(encoded))
	for i, rs := range td.ResourceSpans().All() {
		header, scopes := separate(encoded[i].Content, wire.GroupItem)
		resources[i] = Resource{Data: rs, Header: header, Scopes: make([]Scope, len(scopes))}
		for j, ss := range rs.ScopeSpans().All() {
			header, spans := separate(scopes[j].Content, wire.GroupItem)
			resources[i].Scopes[j] = Scope{Data: ss, Header: header, Spans: spans}
		}
	}
	return resources
}
