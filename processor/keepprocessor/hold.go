package keepprocessor

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A hold has the latest spans in a ring, and finds them by trace. A span that has left
// is acknowledged there. A hold is not safe for concurrent use.
type hold struct {
	size   int
	buffer *ring.Buffer
	index  *ring.Index
	texts  *textTable

	// unindexed and inPeriod count bytes: those written since the index was brought up to
	// date, and those of the current period of texts.
	unindexed, inPeriod int
	scratch             []byte
}

// newHold takes the memory of a mapped file of that size, or nil.
func newHold(size int, mapped []byte) *hold {
	buffer := ring.New(ring.Config{Size: size, Mapped: mapped, Destinations: 1, Serial: true})
	h := &hold{size: size, buffer: buffer, index: ring.NewIndex(buffer.Reader(0))}
	h.texts = newTextTable(h.write)
	return h
}

// maxRecordHead bounds what a record has besides a span or a text.
const maxRecordHead = 64

// add reports false for a span that is too large, with its origin, for a period of texts.
func (h *hold) add(span heldSpan) bool {
	if len(span.fields)+span.origin.size() > min(h.size/periodsPerRing, h.buffer.Largest()-maxRecordHead) {
		return false
	}
	ids, textsSize := h.texts.use(span.origin)
	h.inPeriod += textsSize
	h.scratch = appendSpanRecord(h.scratch[:0], ids, span.fields)
	h.writeInPeriod(ring.Span, h.scratch)
	return true
}

// addReceipt is for a later run, which reads from it what has left.
func (h *hold) addReceipt(r receipt) {
	const digestsPerRecord = 256
	for digests := range slices.Chunk(r.digests, digestsPerRecord) {
		part := receipt{r.traceID, r.reason, digests}
		h.writeInPeriod(ring.Note, part.appendRecord(nil))
	}
}

func (h *hold) writeInPeriod(class ring.Class, record []byte) {
	h.write(class, record)
	h.inPeriod += len(record)
	if h.inPeriod >= h.size/periodsPerRing {
		h.texts.endPeriod()
		h.inPeriod = 0
	}
}

func (h *hold) write(class ring.Class, record []byte) {
	h.buffer.Write(class, record) // It fails only for a record over Largest, or beside a reader.
	// Indexing looks at every chunk, and copies what is new. So it is done neither often nor seldom.
	h.unindexed += len(record)
	if h.unindexed >= h.size/64 {
		h.updateIndex()
	}
}

func (h *hold) updateIndex() {
	h.unindexed = 0
	h.buffer.Reader(0).Drain(func(r *ring.Record) {
		if span, _, isSpan := parseSpanRecord(r.Payload); isSpan {
			h.index.Add(r, keep.KeyOf(span.traceID))
		}
	})
}

// A foundSpan is a copy of a span that is in the ring.
type foundSpan struct {
	heldSpan
	position ring.Position
}

// find returns the spans of the traces that have not left, in the order in which they came.
func (h *hold) find(traces map[trace.TraceID]bool) (found []foundSpan) {
	h.updateIndex()
	origins := map[textIDs]*origin{}
	h.index.Revisit(keep.KeysOf(traces), func(r ring.Record) {
		span, ids, isSpan := parseSpanRecord(r.Payload)
		if !isSpan || r.Acks != 0 || !traces[span.traceID] {
			return
		}
		if origins[ids] == nil {
			origins[ids] = originOf(ids, h.texts.byID)
		}
		span.origin, span.fields = origins[ids], slices.Clone(span.fields)
		found = append(found, foundSpan{span, r.Position})
	})
	slices.SortFunc(found, func(a, b foundSpan) int {
		p, q := a.position, b.position
		return cmp.Or(cmp.Compare(p.Sequence, q.Sequence), cmp.Compare(p.Offset, q.Offset))
	})
	return found
}

// remove notes that spans have left.
func (h *hold) remove(spans []ring.Position) { h.buffer.Acknowledge(0, spans, ring.Counts{}) }
