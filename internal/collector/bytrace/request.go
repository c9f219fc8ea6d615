package bytrace

import (
	"bytes"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// A Request is spans as OTLP protobuf that shares no memory with any other.
type Request struct {
	Trace pcommon.TraceID
	OTLP  []byte
	Spans int
}

// Requests returns one request for each trace of td, in the order of their first
// spans. Of the schemas of marker types, a request has those that its own spans
// and events need, under whichever resource td had them.
func Requests(td ptrace.Traces) []Request {
	sources, _ := encode(td)
	schemas := schemasByType(sources)

	var requests []Request
	var joiners []*joiner // One for each request.
	indexOf := map[pcommon.TraceID]int{}
	for _, s := range sources {
		needed := s.eventSchemas(schemas)
		for _, p := range s.appendParts(nil) {
			i, found := indexOf[p.Trace]
			if !found {
				i = len(requests)
				indexOf[p.Trace] = i
				requests = append(requests, Request{Trace: p.Trace})
				joiners = append(joiners, newJoiner())
			}
			requests[i].Spans += p.Spans
			joiners[i].addPart(p)
			for _, schema := range needed[p.Trace] {
				joiners[i].addScope(s.scope.resource, schema)
			}
		}
	}
	for i, joined := range joiners {
		// The copy has no spare capacity, which a holder would keep and not count.
		requests[i].OTLP = bytes.Clone(joined.request())
	}
	return requests
}

// schemasByType returns the scopes that stand for marker types. They are copies
// that belong to no resource, so that any resource can list them.
func schemasByType(sources []source) map[string]*scope {
	schemas := map[string]*scope{}
	for _, s := range sources {
		if otlpdata.HasSchema(s.data) {
			schemas[s.data.Scope().Name()] = &scope{header: s.scope.header}
		}
	}
	return schemas
}

// eventSchemas returns, for each trace, the schemas of its events in this source.
func (s source) eventSchemas(schemas map[string]*scope) map[pcommon.TraceID][]*scope {
	if len(schemas) == 0 {
		return nil
	}
	needed := map[pcommon.TraceID][]*scope{}
	for _, span := range s.data.Spans().All() {
		for _, event := range span.Events().All() {
			markerType, typed := event.Attributes().Get(marker.KeyType)
			if !typed {
				continue
			}
			if schema := schemas[markerType.Str()]; schema != nil {
				needed[span.TraceID()] = append(needed[span.TraceID()], schema)
			}
		}
	}
	return needed
}
