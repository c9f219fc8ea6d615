package keepprocessor

import (
	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// A parcel is kept spans of one tenant, as they are to be passed on.
type parcel struct {
	tenant string
	// request is encoded OTLP.
	request  []byte
	receipts []receipt
	// path is that of the parcel's file, if it has one.
	path string
}

func (p *parcel) spans() (spans int64) {
	for _, r := range p.receipts {
		spans += int64(len(r.digests))
	}
	return spans
}

// size estimates the parcel's memory.
func (p *parcel) size() int64 {
	const overhead, perReceipt, perSpan = 256, 64, 8
	return int64(overhead+len(p.tenant)+cap(p.request)+perReceipt*len(p.receipts)) + perSpan*p.spans()
}

// A packer marks kept spans and puts each in a parcel, once. It is not safe for concurrent use.
type packer struct {
	// packed has the digests of the latest spans, to know those that a sender repeats.
	packed recent.Set[uint64]
	// open has each tenant's parcel that takes more spans, and parcels has all.
	open    map[string]*openParcel
	parcels []*parcel
	scratch []byte
}

// rememberedSpans is how many digests a packer has at least.
const rememberedSpans = 100_000

type openParcel struct {
	*parcel
	gatherer wire.Gatherer
	// receiptOf has indexes of receipts.
	receiptOf map[trace.TraceID]int
	// lastOrigin is the last whose schemas were added. All scopes of a resource have the same.
	lastOrigin origin
	// fullAt is a size of the gatherer. It leaves the first span out, so that a large resource
	// is not repeated for each span.
	fullAt int
}

func newPacker() *packer {
	return &packer{packed: recent.Set[uint64]{Limit: rememberedSpans}, open: map[string]*openParcel{}}
}

// digestOf covers the whole span, since the two halves of a pair of markers may share an id,
// and so do an unfinished span and its finished form.
func digestOf(span heldSpan) uint64 {
	digest := xxhash.NewWithSeed(xxhash.Sum64String(span.origin.tenant))
	_, _ = digest.Write(span.fields) // It never fails.
	return digest.Sum64()
}

// add leaves out a span that was added before.
func (p *packer) add(span heldSpan, reason keep.Reason) {
	digest := digestOf(span)
	if p.packed.Has(digest) {
		return
	}
	p.packed.Put(digest, struct{}{})

	tenant := span.origin.tenant
	open := p.open[tenant]
	if open == nil {
		open = &openParcel{parcel: &parcel{tenant: tenant}, receiptOf: map[trace.TraceID]int{}}
		p.open[tenant] = open
		p.parcels = append(p.parcels, open.parcel)
	}
	p.scratch = keep.AppendMarks(p.scratch[:0], span.fields, reason)
	open.gather(span.origin, p.scratch)
	open.noteDigest(span.traceID, reason, digest)
	if open.gatherer.Size() >= open.fullAt {
		p.close(open)
	}
}

func (o *openParcel) gather(from *origin, span []byte) {
	o.gatherer.Add(&wire.Origin{Resource: from.resource, Scope: from.scope}, span, nil)
	hasSchemas := from.schemas == o.lastOrigin.schemas && from.resource == o.lastOrigin.resource
	if from.schemas != "" && !hasSchemas {
		o.lastOrigin = *from
		for _, schema := range parseList([]byte(from.schemas)) {
			o.gatherer.AddScope(wire.Origin{Resource: from.resource, Scope: schema})
		}
	}
	if o.gatherer.Len() == 1 {
		o.fullAt = o.gatherer.Size() + bytrace.BatchBytes
	}
}

func (o *openParcel) noteDigest(traceID trace.TraceID, reason keep.Reason, digest uint64) {
	i, found := o.receiptOf[traceID]
	if !found {
		i = len(o.receipts)
		o.receiptOf[traceID] = i
		o.receipts = append(o.receipts, receipt{traceID: traceID, reason: reason})
	}
	o.receipts[i].digests = append(o.receipts[i].digests, digest)
}

func (p *packer) close(open *openParcel) {
	open.request = open.gatherer.AppendRequest(nil)
	delete(p.open, open.tenant)
}

// take returns the parcels of the spans that were added since the last call.
func (p *packer) take() []*parcel {
	for _, open := range p.open {
		p.close(open)
	}
	parcels := p.parcels
	p.parcels = nil
	return parcels
}
