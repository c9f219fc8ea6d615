package pdatamap

import (
	"slices"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A Batch is spans that a [mapper.Stream] has decided. It stays encoded until it is sent:
// that is smaller than pdata, and a consumer that changes what it is given cannot
// spoil it for a retry.
type Batch struct {
	// Request is an OTLP export request.
	Request []byte
	// Spans and Events count what markers became.
	Spans, Events int64
	// Markers has their numbers, as [mapper.Encoded.Markers] does.
	Markers []int64
}

// Size returns the memory that the batch takes, with a little for keeping it in a queue.
func (b *Batch) Size() int64 {
	return int64(cap(b.Request) + cap(b.Request)/32 + 8*cap(b.Markers) + 128)
}

// Traces returns the batch as pdata, anew each time.
func (b *Batch) Traces() ptrace.Traces { return Decode(b.Request) }

// Recycle gives the batch's memory to a later one. The batch must not be used again.
func (b *Batch) Recycle() {
	*b = Batch{Request: b.Request[:0], Markers: b.Markers[:0]}
	batches.Put(b)
}

// A Batcher gathers the spans of a [mapper.Stream]. Give the stream its Add as emit,
// and call Flush after each use of the stream.
type Batcher struct {
	// Emit takes each batch, and owns it.
	Emit func(*Batch)

	// Both are nil while the next batch is empty, so that an idle stream keeps no memory for one.
	spans *wire.Gatherer
	next  *Batch
}

var (
	gatherers = sync.Pool{New: func() any { return new(wire.Gatherer) }}
	batches   = sync.Pool{New: func() any { return new(Batch) }}
)

// Add takes a span, and emits the batch if that fills it.
func (b *Batcher) Add(span *mapper.Span) {
	if b.spans == nil {
		b.spans = gatherers.Get().(*wire.Gatherer)
		b.next = batches.Get().(*Batch)
	}
	span.AddTo(b.spans)
	b.next.Markers = append(b.next.Markers, span.Markers...)
	b.next.Events += int64(span.Events)
	if !span.Synthetic {
		b.next.Spans++
	}
	if b.spans.Size() >= batchBytes {
		b.Flush()
	}
}

// Flush emits the spans that have gathered, if there are any.
func (b *Batcher) Flush() {
	if b.spans == nil {
		return
	}
	batch := b.next
	// A small batch in a large buffer would take more than its share of a queue.
	if cap(batch.Request) > 2*b.spans.Size() {
		batch.Request, batch.Markers = nil, slices.Clone(batch.Markers)
	}
	batch.Request = b.spans.AppendRequest(batch.Request)
	gatherers.Put(b.spans)
	b.spans, b.next = nil, nil
	b.Emit(batch)
}
