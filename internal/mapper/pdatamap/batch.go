package pdatamap

import (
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

// A Batcher gathers the spans of a [mapper.Stream]. Give the stream its Add as emit,
// and call Flush after each use of the stream.
type Batcher struct {
	// Emit takes each batch, and owns it.
	Emit func(*Batch)

	// spans is nil while the next batch is empty, so that an idle stream keeps no memory for one.
	spans *wire.Gatherer
	next  Batch
}

var gatherers = sync.Pool{New: func() any { return new(wire.Gatherer) }}

// Add takes a span, and emits the batch if that fills it.
func (b *Batcher) Add(span *mapper.Span) {
	if b.spans == nil {
		b.spans = gatherers.Get().(*wire.Gatherer)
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
	batch.Request = b.spans.AppendRequest(nil)
	gatherers.Put(b.spans)
	b.spans, b.next = nil, Batch{}
	b.Emit(&batch)
}
