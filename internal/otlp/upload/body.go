package upload

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// The official HTTP client marshals each request into new memory. To save that, it is given
// no spans, and [Substitute] puts the real body into the HTTP request that it has made.
//
// That is done only for a size that has been seen to pass the client as it is. So its limit
// on the size still holds, and a client that compresses, or that is not under Substitute,
// gets its spans the usual way.

// A body is a request in parts. It travels in the context of a call.
type body struct {
	size int64
	// isWithheld says that the client has not been given the spans.
	isWithheld bool

	// mu guards the rest, since a transport may read after the call has returned.
	mu sync.Mutex
	// parts is nil once the call has returned, and scratch is then another call's.
	parts   [][]byte
	scratch *scratch
	// hasPassed says that the body has gone into an HTTP request as it is.
	hasPassed bool
}

type bodyKey struct{}

// scratch is the memory of one call.
type scratch struct {
	// unwritten is a copy of parts, for a write to use up.
	parts, unwritten [][]byte
	joined           []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// SendGathered sends the spans of one resource in one request.
func SendGathered(ctx context.Context, client otlptrace.Client, spans *wire.Gatherer) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.parts = spans.AppendParts(s.parts[:0])
	defer clear(s.parts)
	var size int64
	for _, part := range s.parts {
		size += int64(len(part))
	}

	known, _ := client.(*Client)
	if known != nil && size <= known.largestPassed.Load() {
		b := &body{size: size, isWithheld: true, parts: s.parts, scratch: s}
		err := client.UploadTraces(context.WithValue(ctx, bodyKey{}, b), nil)
		if b.end() || err != nil {
			return err
		}
		// The backend has taken an empty request.
	}

	s.joined = s.joined[:0]
	for _, part := range s.parts {
		s.joined = append(s.joined, part...)
	}
	b := &body{size: size}
	err := Send(context.WithValue(ctx, bodyKey{}, b), client, wire.First(s.joined, wire.RequestItem))
	if b.end() && known != nil && size > known.largestPassed.Load() {
		known.largestPassed.Store(size)
	}
	return err
}

// end ends all reading of the body, and reports whether it has passed.
func (b *body) end() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.parts = nil
	return b.hasPassed
}

// Substitute returns the HTTP request to send in place of one that the official client made.
func Substitute(req *http.Request) *http.Request {
	b, ok := req.Context().Value(bodyKey{}).(*body)
	if !ok || req.Method != http.MethodPost || req.Header.Get("Content-Encoding") != "" {
		return req
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isWithheld {
		b.hasPassed = req.ContentLength == b.size
		return req
	}
	b.hasPassed = true
	whole := *req
	whole.ContentLength = b.size
	whole.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(&bodyReader{body: b}), nil }
	whole.Body, _ = whole.GetBody()
	return &whole
}

type bodyReader struct {
	*body
	// read counts the bytes so far, and part and offset say where the next is.
	read         int64
	part, offset int
}

var errCallOver = errors.New("the export is over")

// check returns nil if there is more to read. The caller holds r.mu.
func (r *bodyReader) check() error {
	switch {
	case r.read == r.size:
		return io.EOF
	case r.parts == nil:
		return errCallOver
	}
	return nil
}

func (r *bodyReader) advance(n int) {
	r.read += int64(n)
	r.offset += n
	for r.part < len(r.parts) && r.offset >= len(r.parts[r.part]) {
		r.offset -= len(r.parts[r.part])
		r.part++
	}
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.check(); err != nil {
		return 0, err
	}
	for n < len(p) && r.part < len(r.parts) {
		copied := copy(p[n:], r.parts[r.part][r.offset:])
		n += copied
		r.advance(copied)
	}
	return n, nil
}

// WriteTo lets a socket take the parts from where they lie. The end of the call waits for the
// write, which the transport ends by closing the connection.
func (r *bodyReader) WriteTo(w io.Writer) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.check(); errors.Is(err, io.EOF) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	r.scratch.unwritten = append(r.scratch.unwritten[:0], r.parts[r.part:]...)
	rest := net.Buffers(r.scratch.unwritten)
	defer clear(rest)
	rest[0] = rest[0][r.offset:]
	n, err := rest.WriteTo(w)
	r.advance(int(n))
	return n, err
}
