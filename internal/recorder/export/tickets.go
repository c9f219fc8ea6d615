package export

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// tickets follow records through the mapper or the encoder, so that each is
// acknowledged with the request that carries it. A ticket is the mapper's
// number for a marker.
type tickets struct {
	issued int64
	// held has the records in the mapper, and bySpan those in its next batch.
	held   map[int64]ring.Position
	bySpan map[trace.SpanID][]ring.Position
}

func newTickets() *tickets {
	return &tickets{held: map[int64]ring.Position{}, bySpan: map[trace.SpanID][]ring.Position{}}
}

// issue comes before each marker that is passed on. at is nil if it has no record.
func (t *tickets) issue(at *ring.Position) (ticket int64) {
	if t.issued++; at != nil {
		t.held[t.issued] = *at
	}
	return t.issued
}

// redeem appends the record of a marker that has left the mapper.
func (t *tickets) redeem(dst []ring.Position, ticket int64) []ring.Position {
	at, ok := t.held[ticket]
	if !ok {
		return dst
	}
	delete(t.held, ticket)
	return append(dst, at)
}

// assign notes the span that a marker is in.
func (t *tickets) assign(ticket int64, span trace.SpanID) {
	t.bySpan[span] = t.redeem(t.bySpan[span], ticket)
}

// redeemSpan appends the records that were assigned to a span.
func (t *tickets) redeemSpan(dst []ring.Position, span trace.SpanID) []ring.Position {
	dst = append(dst, t.bySpan[span]...)
	delete(t.bySpan, span)
	return dst
}
