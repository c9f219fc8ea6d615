package wire

import (
	"encoding/binary"

	"go.opentelemetry.io/otel/trace"
)

// An Opening is a span that begins with what [AppendIDs] and [AppendTimes] give one with a parent.
// Those have fixed places, so that one opening serves many spans.
type Opening []byte

const (
	openingParent = HeadSpanID + 8 + 2
	openingStart  = openingParent + 8 + 1
	openingEnd    = openingStart + 8 + 1
	openingSize   = openingEnd + 8
)

// AppendOpening begins an opening, which is yet to be filled.
func AppendOpening(b []byte) []byte {
	return AppendTimes(AppendIDs(b, trace.TraceID{}, trace.SpanID{}, trace.SpanID{1}), 0, 0)
}

// Fill sets the ids and the times.
func (o Opening) Fill(traceID *trace.TraceID, spanID, parent trace.SpanID, start, end int64) {
	fixed := (*[openingSize]byte)(o)
	*(*trace.TraceID)(fixed[HeadTraceID:]) = *traceID
	*(*trace.SpanID)(fixed[HeadSpanID:]) = spanID
	*(*trace.SpanID)(fixed[openingParent:]) = parent
	binary.LittleEndian.PutUint64(fixed[openingStart:], uint64(start))
	binary.LittleEndian.PutUint64(fixed[openingEnd:], uint64(end))
}

// CutOpening reports whether a Span message begins as an opening does, and returns the fields after that.
func CutOpening(message []byte) (o Opening, rest []byte, ok bool) {
	if len(message) < openingSize {
		return nil, nil, false
	}
	m := (*[openingSize]byte)(message)
	hasParent := Tag(m[openingParent-2]) == SpanParent && m[openingParent-1] == 8
	hasTimes := Tag(m[openingStart-1]) == SpanStart && Tag(m[openingEnd-1]) == SpanEnd
	return m[:], message[openingSize:], startsWithIDs(message) && hasParent && hasTimes
}

//revive:disable:exported Each returns the content of the field that it is named for.

func (o Opening) TraceID() []byte { return o[HeadTraceID:][:16] }
func (o Opening) SpanID() []byte  { return o[HeadSpanID:][:8] }
func (o Opening) Parent() []byte  { return o[openingParent:][:8] }
func (o Opening) Start() []byte   { return o[openingStart:][:8] }
func (o Opening) End() []byte     { return o[openingEnd:][:8] }
