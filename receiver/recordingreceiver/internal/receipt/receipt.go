// Package receipt carries the backends' answers from the exporters to the receiver, past a
// pipeline that returns only an error or nil.
//
// The receiver puts a [Receipt] in the context of each batch. The extension delivery_receipt,
// in an exporter's client, notes on it what the backend answered. What is sent later or under
// another context, as from a queue, is not on the receipt when the receiver reads it.
package receipt

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// An Issuer is an extension that fills in receipts.
type Issuer interface {
	// CountExporters returns how many exporters have to confirm a receiver's spans. It
	// returns 0 if that cannot be told.
	CountExporters(receiver component.ID) int
}

// An Exporter stands for the client of one exporter.
type Exporter int64

var lastExporter atomic.Int64

// NewExporter returns an Exporter that differs from all others.
func NewExporter() Exporter { return Exporter(lastExporter.Add(1)) }

// SpanIDs are the two ids that name a span.
type SpanIDs struct {
	Trace [16]byte
	Span  [8]byte
}

// IDsOf returns the ids of a span.
func IDsOf(s ptrace.Span) SpanIDs { return SpanIDs{s.TraceID(), s.SpanID()} }

// A Receipt says what the backends answered to one batch. It goes by the spans' ids, since a
// processor can hold some spans back and pass others on in their place. Its methods may be
// called concurrently.
type Receipt struct {
	// offered counts the batch's spans by their ids, and spans is the total.
	offered map[SpanIDs]int
	spans   int

	mu sync.Mutex
	// lacking has, for each exporter whose backend took a request, what is left of offered.
	lacking  map[Exporter]map[SpanIDs]int
	rejected map[Exporter]int
	reason   string
}

// New returns the empty receipt of a batch.
func New(td ptrace.Traces) *Receipt {
	r := &Receipt{
		offered:  map[SpanIDs]int{},
		spans:    td.SpanCount(),
		lacking:  map[Exporter]map[SpanIDs]int{},
		rejected: map[Exporter]int{},
	}
	for s := range otlpdata.Spans(td) {
		r.offered[IDsOf(s)]++
	}
	return r
}

type contextKey struct{}

// NewContext returns a context that carries r.
func NewContext(ctx context.Context, r *Receipt) context.Context {
	return context.WithValue(ctx, contextKey{}, r)
}

// FromContext returns the receipt that ctx carries, or nil.
func FromContext(ctx context.Context) *Receipt {
	r, _ := ctx.Value(contextKey{}).(*Receipt)
	return r
}

// NoteTaken notes that an exporter's backend has all of a request, given as protobuf.
func (r *Receipt) NoteTaken(by Exporter, request []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lacking, isKnown := r.lacking[by]
	if !isKnown {
		lacking = maps.Clone(r.offered)
		r.lacking[by] = lacking
	}
	for span := range wire.Spans(request) {
		outline := wire.OutlineOf(span)
		ids := SpanIDs{outline.Trace, outline.ID}
		lacking[ids]--
		if lacking[ids] <= 0 {
			delete(lacking, ids)
		}
	}
}

// NoteRejected notes that an exporter's backend answered with success, but left out some spans.
func (r *Receipt) NoteRejected(by Exporter, spans int64, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	unrejected := int64(r.spans - r.rejected[by])
	r.rejected[by] += int(min(spans, unrejected))
	r.reason = reason
}

// Rejected returns the most spans that one backend left out, and the last reason given.
func (r *Receipt) Rejected() (spans int, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rejected := range r.rejected {
		spans = max(spans, rejected)
	}
	return spans, r.reason
}

// Confirmations counts the exporters whose backends have every span of the batch.
func (r *Receipt) Confirmations() (exporters int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lacking := range r.lacking {
		if len(lacking) == 0 {
			exporters++
		}
	}
	return exporters
}
