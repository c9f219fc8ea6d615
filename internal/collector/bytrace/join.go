package bytrace

import (
	"bytes"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A joiner makes one request of parts. Resources and scopes come in the order
// in which they were first added.
type joiner struct {
	resources []*resource
	scopes    map[*resource][]*scope
	// messages has the ScopeSpans message of each scope.
	messages map[*scope][]byte
}

func newJoiner() *joiner {
	return &joiner{scopes: map[*resource][]*scope{}, messages: map[*scope][]byte{}}
}

func (j *joiner) hasResource(r *resource) bool { return j.scopes[r] != nil }

// addScope lists a scope under a resource, unless the scope is listed already.
func (j *joiner) addScope(r *resource, s *scope) {
	if _, listed := j.messages[s]; listed {
		return
	}
	if !j.hasResource(r) {
		j.resources = append(j.resources, r)
	}
	j.scopes[r] = append(j.scopes[r], s)
	j.messages[s] = bytes.Clone(s.header)
}

func (j *joiner) addPart(p *Part) {
	j.addScope(p.scope.resource, p.scope)
	j.messages[p.scope] = append(j.messages[p.scope], p.encoded...)
}

// request returns all that was added as OTLP protobuf.
func (j *joiner) request() []byte {
	var request, message []byte
	for _, r := range j.resources {
		message = append(message[:0], r.header...)
		for _, s := range j.scopes[r] {
			message = wire.AppendBytes(message, wire.GroupItem, j.messages[s])
		}
		request = wire.AppendBytes(request, wire.RequestItem, message)
	}
	return request
}
