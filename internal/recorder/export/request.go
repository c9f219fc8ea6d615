package export

import (
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// maxRequestBytes bounds a request, with its resource, unless one span is larger. It
// stays under the 1 MB that many proxies and brokers take.
const maxRequestBytes = 900_000

// A span is one on its way to a destination.
type span struct {
	label
	// message is an OTLP Span.
	message []byte
	// records are acknowledged with the span.
	records []ring.Position
}

// A label is what a request keeps of a span beside its message and its records.
type label struct {
	wire.Origin
	// eventScopes are as in [mapper.Encoded].
	eventScopes []string
	// counts is what the span counts as.
	counts ring.Counts
	// unfinished is nil unless the span is an interval whose finish is yet to be read.
	unfinished *unfinishedInterval
	family     family
}

// A packedSpan is a span in a request.
type packedSpan struct {
	label
	// These are where its parts of the request's messages and records end.
	messageEnd, recordsEnd uint32
}

// A family is what the SDK's exporters get of a recorded span besides its OTLP.
type family struct {
	isKnown     bool
	parentFlags trace.TraceFlags
	children    uint32
}

func familyOf(s record.Span) family { return family{true, s.ParentFlags(), uint32(s.Children())} }

// A request is spans of one resource. It stays a list until it is sent, so that it can be split.
type request struct {
	account *account
	spans   []packedSpan
	// messages and records hold those of the spans, one after the other.
	messages []byte
	records  []ring.Position
	counts   ring.Counts
	// scopes has those of the spans and of their events.
	scopes map[string]bool
	// size is at least that of the request as protobuf.
	size int

	// The rest is the outbox's.

	// number orders requests as they were put. The parts of a request share it.
	number uint64
	// failures counts the attempts so far, and overtakings those of them before which the
	// destination had taken other requests.
	failures, overtakings int
	// takenBefore is how many requests the destination had taken at the last attempt.
	takenBefore uint64
}

var requests = sync.Pool{New: func() any { return &request{scopes: map[string]bool{}} }}

func newRequest(a *account) *request {
	r := requests.Get().(*request)
	r.account = a
	return r
}

// free gives up the request's memory.
func (r *request) free() {
	clear(r.spans)
	clear(r.scopes)
	*r = request{spans: r.spans[:0], messages: r.messages[:0], records: r.records[:0], scopes: r.scopes}
	requests.Put(r)
}

// fieldHead bounds the tag and the length before a message.
const fieldHead = 6

// growth returns how much a span would add to the request's size, with more fields.
func (r *request) growth(s *span, more []byte) int {
	size := fieldHead + len(s.message) + len(more)
	if len(r.spans) == 0 {
		size += fieldHead + len(s.Resource)
	}
	if !r.hasScope(s.Scope) {
		size += fieldHead + len(s.Scope)
	}
	for _, scope := range s.eventScopes {
		if !r.scopes[scope] {
			size += fieldHead + len(scope)
		}
	}
	return size
}

func (r *request) hasScope(scope string) bool {
	n := len(r.spans)
	return n > 0 && r.spans[n-1].Scope == scope || r.scopes[scope]
}

// add copies a span into the request, with more fields after its message.
func (r *request) add(s *span, more []byte) {
	r.size += r.growth(s, more)
	r.counts = r.counts.Plus(s.counts)
	if !r.hasScope(s.Scope) {
		r.scopes[s.Scope] = true
	}
	for _, scope := range s.eventScopes {
		r.scopes[scope] = true
	}

	r.messages = append(append(r.messages, s.message...), more...)
	r.records = append(r.records, s.records...)
	packed := packedSpan{s.label, uint32(len(r.messages)), uint32(len(r.records))}
	packed.eventScopes = slices.Clone(s.eventScopes)
	r.spans = append(r.spans, packed)
}

func (r *request) span(i int) span {
	var messageStart, recordsStart uint32
	if i > 0 {
		messageStart, recordsStart = r.spans[i-1].messageEnd, r.spans[i-1].recordsEnd
	}
	s := &r.spans[i]
	return span{s.label, r.messages[messageStart:s.messageEnd], r.records[recordsStart:s.recordsEnd]}
}

// split returns the first n spans and the rest as two requests, and frees this one.
func (r *request) split(n int) []*request {
	defer r.free()
	return []*request{r.part(0, n), r.part(n, len(r.spans))}
}

// compact returns the request in no more memory than it needs, and frees this one.
func (r *request) compact() *request {
	defer r.free()
	return r.part(0, len(r.spans))
}

// part returns a request with some of this one's spans. It is not from the pool, where
// each may hold far more memory than its size says.
func (r *request) part(start, end int) *request {
	part := &request{
		account: r.account, scopes: map[string]bool{},
		number: r.number, failures: r.failures, overtakings: r.overtakings, takenBefore: r.takenBefore,
	}
	for i := start; i < end; i++ {
		s := r.span(i)
		part.add(&s, nil)
	}
	return part
}

func (r *request) halves() []*request { return r.split(len(r.spans) / 2) }

// An encoder keeps its memory from one request to the next.
type encoder struct {
	gatherer wire.Gatherer
	encoded  []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// encode returns the request's ResourceSpans, which is valid until the next call.
func (e *encoder) encode(r *request) []byte {
	for i := range r.spans {
		s := r.span(i)
		e.gatherer.Add(s.Origin, s.message, nil)
		for _, scope := range s.eventScopes {
			e.gatherer.AddScope(wire.Origin{Resource: s.Resource, Scope: scope})
		}
	}
	e.encoded = e.gatherer.AppendRequest(e.encoded[:0])
	return wire.First(e.encoded, wire.RequestItem)
}

// A packer fills one request after another with spans of one resource.
type packer struct {
	outbox  *outbox
	account *account
	// filling is nil between requests.
	filling *request
}

// add copies a span, with more fields after its message. It may wait for the outbox.
func (p *packer) add(s *span, more []byte) {
	if r := p.filling; r != nil {
		isFull := len(r.spans) == p.outbox.caller.maxSpans || r.size+r.growth(s, more) > maxRequestBytes
		if isFull {
			p.endRequest()
		}
	}
	if p.filling == nil {
		p.filling = newRequest(p.account)
	}
	p.filling.add(s, more)
}

func (p *packer) endRequest() {
	if p.filling != nil {
		p.outbox.put(p.filling)
		p.filling = nil
	}
}
