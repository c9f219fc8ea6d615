package mapper

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/trace"
)

// A digest is a hash of part of the input. It is the same in every run and on
// every machine, so the ids that come from it are too.
type digest uint64

// with mixes n in, by the finalizer of SplitMix64.
func (d digest) with(n uint64) digest {
	x := uint64(d)*0x9e3779b97f4a7c15 + n + 1
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return digest(x ^ x>>31)
}

func (d digest) withInt(n int64) digest { return d.with(uint64(n)) }

func (d digest) withText(s string) digest { return d.with(xxhash.Sum64String(s)) }

func (d digest) withSpan(id trace.SpanID) digest { return d.with(binary.BigEndian.Uint64(id[:])) }

func (d digest) withTrace(id trace.TraceID) digest {
	return d.with(binary.BigEndian.Uint64(id[:8])).with(binary.BigEndian.Uint64(id[8:]))
}

func (d digest) spanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(uint64(d), 1))
	return id
}

func (d digest) traceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], max(uint64(d.with(1)), 1))
	binary.BigEndian.PutUint64(id[8:], uint64(d.with(2)))
	return id
}

// transitPrefix starts the trace id that only routes a parentless marker.
const transitPrefix = "spanmark"

func (d digest) transitID() trace.TraceID {
	id := d.traceID()
	copy(id[:], transitPrefix)
	return id
}

func inTransit(id trace.TraceID) bool { return string(id[:len(transitPrefix)]) == transitPrefix }

// A spanRef names a span. Its trace is zero if the mapper is to choose it.
type spanRef struct {
	trace trace.TraceID
	id    trace.SpanID
}
