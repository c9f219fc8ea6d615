package otlp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

const (
	// batchBytes is the encoded size at which a batch is handed on.
	batchBytes = 256 << 10
	// splitBytes is the encoded size past which a ResourceSpans is unmarshalled
	// in parts, since pdata takes several times that.
	splitBytes = 4 << 20
)

// startsRequest reports whether b, which may stop anywhere, starts a request.
func startsRequest(b []byte) bool {
	// The first messages may be empty, and so show nothing. This many are looked at.
	const mostMessages = 16
	for range mostMessages {
		tag, size, head := wire.Head(b)
		if tag != wire.RequestItem {
			return false
		}
		b = b[head:]
		content := b[:min(size, uint64(len(b)))]
		if !isResourceSpans(content, size > uint64(len(b))) {
			return false
		}
		// Text that starts with blank lines can get this far. It never holds this
		// byte, the tag of every span, scope and attribute value.
		if bytes.IndexByte(content, byte(wire.GroupItem)) >= 0 {
			return true
		}
		b = b[len(content):]
	}
	return false
}

// isResourceSpans reports whether b has only fields of that message. The last may be cut, if cut is set.
func isResourceSpans(b []byte, cut bool) bool {
	for rest := b; len(rest) > 0; {
		tag, size, head := wire.Head(rest)
		if head < 0 && cut && len(rest) < binary.MaxVarintLen32 {
			break
		}
		if wire.ResourceSpansMessage.Member(tag) == nil || !cut && size > uint64(len(rest)-head) {
			return false
		}
		rest = rest[head+int(min(size, uint64(len(rest)-head))):]
	}
	return true
}

// readRequest reads the fields of a request one by one. It starts at offset.
func (r *reader) readRequest(src *bufio.Reader, offset int64) error {
	for {
		next, err := src.Peek(1 + binary.MaxVarintLen64)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(next) == 0 {
			return nil
		}
		tag, size, head := wire.Head(next)
		if tag != wire.RequestItem || size > math.MaxUint32 {
			r.damagef(offset, "want the start of a ResourceSpans message, found % x; skipped the rest of the request",
				next)
			return nil
		}
		if err := r.limits.CheckRecord(int64(size)); err != nil {
			return err
		}
		want := head + int(size)
		if r.buf, err = readUpTo(r.buf[:0], src, want); err != nil {
			return err
		}
		if len(r.buf) < want {
			r.damagef(offset, "the request is cut short: a message of %d bytes has only %d", size, len(r.buf)-head)
			return r.split(r.buf[head:], offset, true)
		}
		if err := r.add(r.buf, offset); err != nil {
			return err
		}
		offset += int64(want)
	}
}

// readUpTo fills b to n bytes, or as far as src goes. It grows b only as bytes
// arrive, since n comes from the input.
func readUpTo(b []byte, src io.Reader, n int) ([]byte, error) {
	for len(b) < n {
		if len(b) == cap(b) {
			b = slices.Grow(b, min(n-len(b), max(3*len(b), headBytes)))
		}
		got, err := src.Read(b[len(b):min(n, cap(b))])
		b = b[:len(b)+got]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return b, err
		}
	}
	return b, nil
}

// add takes a request of one ResourceSpans.
func (r *reader) add(request []byte, offset int64) error {
	_, _, head := wire.Head(request)
	body, emptyBefore := request[head:], r.items.Empty
	if r.limits.MaxDepth < wire.MaxDepth {
		if err := r.limits.CheckDepth(depth(request)); err != nil {
			return err
		}
	}
	if len(body) <= splitBytes && !wire.Has(body, wire.GroupOldItem) {
		if ok, err := r.unmarshal(request); ok {
			return err
		}
		if r.skipOtherSignal(request) {
			r.items.Empty = emptyBefore // Taken for a span, a log record seems to have empty items.
			return nil
		}
	}
	return r.split(body, offset, false)
}

// depth returns the nesting of a request, counting no further than just past
// wire.MaxDepth.
func depth(request []byte) int { return wire.RequestMessage.Depth(request, wire.MaxDepth+1) }

// unmarshal adds a request to the batch. It reports false, and no error, if that is malformed.
func (r *reader) unmarshal(request []byte) (bool, error) {
	td, ok, err := r.decodeWithinLimit(request)
	if !ok || err != nil {
		return err != nil, err
	}
	td.ResourceSpans().MoveAndAppendTo(r.batch.ResourceSpans())
	r.encoded = append(r.encoded, request...)
	if len(r.encoded) < batchBytes {
		return true, nil
	}
	return true, r.flush()
}

func (r *reader) flush() error {
	if len(r.encoded) == 0 {
		return nil
	}
	request, td := r.encoded, r.batch
	r.encoded, r.batch = r.encoded[:0], ptrace.NewTraces()
	if sink, ok := r.sink.(format.RequestSink); ok {
		return sink.Request(request, td)
	}
	return r.sink.Traces(td)
}

// skipOtherSignal counts a request that holds logs or metrics. On the wire
// they differ from traces only in the innermost message.
func (r *reader) skipOtherSignal(request []byte) bool {
	if _, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(request); err == nil {
		r.logs++
		return true
	}
	if _, err := new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(request); err == nil {
		r.metrics++
		return true
	}
	return false
}
