package export

import (
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// maxRequestBytes bounds a request, with its resource, unless one span is larger. It
// stays under the 1 MB that many proxies and brokers take.
const maxRequestBytes = 900_000

// A span is one on its way to a destination.
type span struct {
	wire.Origin
	// message is an OTLP Span, and more are further fields of it.
	message, more []byte
	// eventScopes are as in [mapper.Encoded].
	eventScopes []string

	// records are acknowledged with the span, and counts is what it counts as.
	records []ring.Position
	counts  ring.Counts
	// unfinished is nil unless the span is an interval whose finish is yet to be read.
	unfinished *unfinishedInterval
	family     sdkspan.Family
}

// reset starts another span in the same memory.
func (s *span) reset(origin wire.Origin, message []byte) {
	s.Origin, s.message, s.more = origin, message, s.more[:0]
	s.eventScopes, s.records = s.eventScopes[:0], s.records[:0]
	s.counts, s.unfinished, s.family = ring.Counts{}, nil, sdkspan.Family{}
}

// maxSize bounds what the span adds to a request that has its resource.
func (s *span) maxSize() int {
	size := wire.MaxGrowth(s.Scope, len(s.message)+len(s.more))
	for _, scope := range s.eventScopes {
		size += wire.MaxGrowth(scope, 0)
	}
	return size
}

// A tally is what a request needs of a span besides its bytes, to be split. It has no
// pointer, so the garbage collector passes over a request's many.
type tally struct {
	// recordsEnd is where the span's part of the request's records ends.
	recordsEnd     uint32
	spans, markers uint32
	family         sdkspan.Family
}

// A request is spans of one resource.
type request struct {
	account *account
	// spares takes the request when it is freed. It is nil for a part of a request.
	spares chan<- *request
	spans  wire.Gatherer
	// tallies has an entry for each span, and unfinished for some, by their order.
	tallies    []tally
	unfinished map[int]*unfinishedInterval
	// records, counts and eventScopes are those of all the spans.
	records     []ring.Position
	counts      ring.Counts
	eventScopes []string

	// The rest is the outbox's.

	// number orders requests as they were put. The parts of a request share it.
	number uint64
	// failures counts the attempts so far, and overtakings those of them before which the
	// destination had taken other requests.
	failures, overtakings int
	// takenBefore is how many requests the destination had taken at the last attempt.
	takenBefore uint64
}

// sparesLast is how long memory is kept for reuse while there is nothing to do. A sync.Pool
// would lose it to the collections between two passes.
const sparesLast = time.Minute

// free gives up the request's memory.
func (r *request) free() {
	spares := r.spares
	r.spans.Reset()
	*r = request{spans: r.spans, tallies: r.tallies[:0], records: r.records[:0]}
	select {
	case spares <- r:
	default:
	}
}

func (r *request) len() int { return len(r.tallies) }

// size is at least that of the request as protobuf.
func (r *request) size() int { return r.spans.Size() }

// endSingle adds a span that stands for one record, and has no events of markers. It has been
// appended to what r.spans.Begin returned.
func (r *request) endSingle(origin *wire.Origin, spans []byte, record *ring.Position, t tally) {
	r.spans.End(origin, spans)
	r.records = append(r.records, *record)
	r.count(t)
}

// count notes a span whose records have been added.
func (r *request) count(t tally) {
	r.counts.Spans += uint64(t.spans)
	r.counts.Markers += uint64(t.markers)
	t.recordsEnd = uint32(len(r.records))
	r.tallies = append(r.tallies, t)
}

// add copies a span into the request.
func (r *request) add(s *span) {
	r.spans.Add(&s.Origin, s.message, s.more)
	for _, scope := range s.eventScopes {
		if !slices.Contains(r.eventScopes, scope) {
			r.eventScopes = append(r.eventScopes, scope)
			r.spans.AddScope(wire.Origin{Resource: s.Resource, Scope: scope})
		}
	}
	if s.unfinished != nil {
		if r.unfinished == nil {
			r.unfinished = map[int]*unfinishedInterval{}
		}
		r.unfinished[r.len()] = s.unfinished
	}
	r.records = append(r.records, s.records...)
	r.count(tally{spans: uint32(s.counts.Spans), markers: uint32(s.counts.Markers), family: s.family})
}

// split returns the first n spans and the rest as two requests, and frees this one.
func (r *request) split(n int) []*request {
	defer r.free()
	parts := []*request{r.emptyPart(), r.emptyPart()}
	var i int
	var recordsStart uint32
	for origin, message := range r.spans.Spans() {
		t, part := r.tallies[i], parts[0]
		if i >= n {
			part = parts[1]
		}
		part.add(&span{
			Origin: origin, message: message, eventScopes: r.eventScopes,
			records: r.records[recordsStart:t.recordsEnd], unfinished: r.unfinished[i], family: t.family,
			counts: ring.Counts{Spans: uint64(t.spans), Markers: uint64(t.markers)},
		})
		recordsStart = t.recordsEnd
		i++
	}
	return parts
}

// emptyPart is no spare, since each of those may hold far more memory than its size says.
func (r *request) emptyPart() *request {
	return &request{
		account: r.account, number: r.number,
		failures: r.failures, overtakings: r.overtakings, takenBefore: r.takenBefore,
	}
}

func (r *request) halves() []*request { return r.split(r.len() / 2) }

// splitToward splits the request near its middle, where each part comes to a whole number of
// requests of nearly a size. Halves could end up at half of that size, and so twice as many.
func (r *request) splitToward(size int) []*request {
	pieces := r.size()/max(size, 1) + 1
	return r.split(max(r.len()*(pieces/2)/pieces, 1))
}

// compact returns the request in no more memory than it needs, and frees this one.
func (r *request) compact() *request { return r.split(r.len())[0] }

// A packer fills one request after another with spans of one resource.
type packer struct {
	outbox  *outbox
	account *account
	// filling is nil between requests. carries counts the passes that it has outlasted.
	filling *request
	carries int
	// spares are requests that have been freed. begunAt is when the last was begun.
	spares  chan *request
	begunAt time.Time
}

func newPacker(o *outbox, a *account) packer {
	// Beside the requests in flight, one waits and one is filled.
	return packer{outbox: o, account: a, spares: make(chan *request, o.caller.maxCalls+2)}
}

func (p *packer) beginRequest() {
	select {
	case p.filling = <-p.spares:
	default:
		p.filling = new(request)
	}
	p.filling.account, p.filling.spares, p.begunAt = p.account, p.spares, time.Now()
}

// trim gives up a spare if no request has been begun for a while.
func (p *packer) trim() {
	if len(p.spares) > 0 && time.Since(p.begunAt) > sparesLast {
		<-p.spares
	}
}

// add copies a span. It may wait for the outbox.
func (p *packer) add(s *span) { p.withRoom(s.maxSize()).add(s) }

// withRoom returns a request that can take one more span, whose size with its scopes is at
// most as given. It may wait for the outbox.
func (p *packer) withRoom(size int) *request {
	if r := p.filling; r != nil && (r.len() == p.outbox.caller.maxSpans || r.size()+size > maxRequestBytes) {
		p.endRequest()
	}
	if p.filling == nil {
		p.beginRequest()
	}
	return p.filling
}

// maxCarries has a request leave before a quarter of the ring has been written behind its first span.
const maxCarries = 3

// carryOver reports whether there is a request that may wait for the spans of one more pass.
// A call costs the program as much as several hundred spans do, however few it has.
func (p *packer) carryOver() bool {
	if p.filling == nil || p.carries == maxCarries {
		return false
	}
	p.carries++
	p.outbox.noteFilling()
	return true
}

func (p *packer) endRequest() {
	if p.filling != nil {
		p.outbox.put(p.filling)
		p.filling, p.carries = nil, 0
	}
}
