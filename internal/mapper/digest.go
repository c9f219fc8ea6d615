package mapper

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/trace"
)

// A Digest is a hash of part of the input. It is the same in every run, on every
// machine and in every release, so the ids that come from it are too.
type Digest uint64

// With mixes n in, by the finalizer of SplitMix64.
func (d Digest) With(n uint64) Digest {
	x := uint64(d)*0x9e3779b97f4a7c15 + n + 1
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return Digest(x ^ x>>31)
}

// WithInt mixes an integer in.
func (d Digest) WithInt(n int64) Digest { return d.With(uint64(n)) }

// WithText mixes a text in.
func (d Digest) WithText(s string) Digest { return d.With(xxhash.Sum64String(s)) }

// WithSpan mixes a span id in.
func (d Digest) WithSpan(id trace.SpanID) Digest { return d.With(binary.BigEndian.Uint64(id[:])) }

// WithTrace mixes a trace id in.
func (d Digest) WithTrace(id trace.TraceID) Digest {
	return d.With(binary.BigEndian.Uint64(id[:8])).With(binary.BigEndian.Uint64(id[8:]))
}

// SpanID returns a valid span id.
func (d Digest) SpanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(uint64(d), 1))
	return id
}

// TraceID returns a valid trace id.
func (d Digest) TraceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], max(uint64(d.With(1)), 1))
	binary.BigEndian.PutUint64(id[8:], uint64(d.With(2)))
	return id
}
