package keepprocessor

import (
	"encoding/binary"
	"slices"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// This file has the records of the ring. They are part of the stored format, so a change to
// them needs a new storedVersion. Numbers of a fixed size are little-endian, and a list is
// items that each have their length before them, as a varint.

// The kinds of record, which is their first byte.
const (
	// kindSpan has the ids of the four texts of an origin, as varints, and then an OTLP Span.
	kindSpan = iota + 1
	// kindText has an id in 8 bytes, a length in 4, and the text.
	kindText
	// kindReceipt has a trace id, a reason in one byte, and digests of 8 bytes each.
	kindReceipt
)

var le = binary.LittleEndian

// An origin is what many spans have in common. Each part is encoded.
type origin struct {
	// tenant is as [encodeTenant] returns it.
	tenant string
	// resource and scope are as in a [wire.Origin].
	resource, scope string
	// schemas is a list of the scopes that the span's events may need.
	schemas string
}

// textIDs stand for the parts of an origin, in the order of its fields. Zero is the empty text.
type textIDs [4]uint64

func (o *origin) texts() [4]string { return [4]string{o.tenant, o.resource, o.scope, o.schemas} }

func (o *origin) size() int { return len(o.tenant) + len(o.resource) + len(o.scope) + len(o.schemas) }

// originOf returns nil if an id has no text.
func originOf(ids textIDs, texts map[uint64]string) *origin {
	for _, id := range ids {
		if id != 0 && texts[id] == "" {
			return nil
		}
	}
	return &origin{texts[ids[0]], texts[ids[1]], texts[ids[2]], texts[ids[3]]}
}

// A heldSpan is a span that did not pass at once.
type heldSpan struct {
	traceID trace.TraceID
	origin  *origin
	// fields is the OTLP Span as it came.
	fields []byte
}

func appendSpanRecord(dst []byte, ids textIDs, fields []byte) []byte {
	dst = append(dst, kindSpan)
	for _, id := range ids {
		dst = binary.AppendUvarint(dst, id)
	}
	return append(dst, fields...)
}

// parseSpanRecord leaves the span's origin to the caller.
func parseSpanRecord(record []byte) (span heldSpan, ids textIDs, ok bool) {
	if record[0] != kindSpan {
		return span, ids, false
	}
	span.fields = record[1:]
	for i := range ids {
		id, n := binary.Uvarint(span.fields)
		if n <= 0 {
			return span, ids, false
		}
		ids[i], span.fields = id, span.fields[n:]
	}
	copy(span.traceID[:], wire.First(span.fields, wire.SpanTraceID))
	return span, ids, span.traceID.IsValid()
}

const textHeadSize = 1 + 8 + 4

func appendTextRecord(dst []byte, id uint64, text string) []byte {
	dst = le.AppendUint64(append(dst, kindText), id)
	dst = le.AppendUint32(dst, uint32(len(text)))
	return append(dst, text...)
}

func parseTextRecord(record []byte) (id uint64, text string, ok bool) {
	if len(record) < textHeadSize || record[0] != kindText {
		return 0, "", false
	}
	text = string(record[textHeadSize:])
	return le.Uint64(record[1:]), text, le.Uint32(record[9:]) == uint32(len(text))
}

// A receipt says that a trace is kept, and that some of its spans have been put in a parcel.
type receipt struct {
	traceID trace.TraceID
	reason  keep.Reason
	digests []uint64
}

const receiptHeadSize = 1 + 16 + 1

func (r *receipt) appendRecord(dst []byte) []byte {
	dst = append(append(dst, kindReceipt), r.traceID[:]...)
	dst = append(dst, byte(r.reason))
	for _, digest := range r.digests {
		dst = le.AppendUint64(dst, digest)
	}
	return dst
}

func parseReceipt(record []byte) (r receipt, ok bool) {
	if len(record) <= receiptHeadSize || record[0] != kindReceipt || (len(record)-receiptHeadSize)%8 != 0 {
		return r, false
	}
	r.traceID = trace.TraceID(record[1:])
	r.reason = keep.Reason(record[receiptHeadSize-1])
	for digest := range slices.Chunk(record[receiptHeadSize:], 8) {
		r.digests = append(r.digests, le.Uint64(digest))
	}
	return r, r.reason != keep.NotKept && r.reason < keep.Reasons
}

func appendList[T string | []byte](list []byte, items ...T) []byte {
	for _, item := range items {
		list = binary.AppendUvarint(list, uint64(len(item)))
		list = append(list, item...)
	}
	return list
}

// parseList stops at an item that is cut off.
func parseList(list []byte) (items []string) {
	for {
		item, n := protowire.ConsumeString(list)
		if n < 0 {
			return items
		}
		items, list = append(items, item), list[n:]
	}
}
