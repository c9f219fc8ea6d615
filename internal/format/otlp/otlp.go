// Package otlp reads OTLP traces: as JSON, as one protobuf request, or in the
// frames of the Collector's file exporter.
//
// All three come down to one encoded ResourceSpans message at a time, which
// pdata unmarshals. JSON is first transcoded to that, since pdata's own JSON
// reader does not stream and knows only the strict form.
package otlp

import (
	"bufio"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/termtext"
)

// headBytes is how far a reader looks ahead to tell what follows.
const headBytes = 64 << 10

// DetectJSON reports whether head starts OTLP JSON, of any signal.
func DetectJSON(head []byte) bool {
	return jsonstream.HasKey(head,
		"resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "batches",
		"instrumentationLibrarySpans", "instrumentation_library_spans",
		"resourceMetrics", "resource_metrics", "resourceLogs", "resource_logs") ||
		isAnswerWithoutSpans(head)
}

// DetectProto reports whether head starts a protobuf request.
func DetectProto(head []byte) bool { return startsRequest(head) }

// DetectFramed reports whether head starts a frame. A short request looks like
// one too: its first four bytes like a length, and an attribute like a request.
func DetectFramed(head []byte) bool { return startsFrame(head) && !startsRequest(head) }

// ReadJSON reads OTLP JSON.
func ReadJSON(src io.Reader, opt format.Options, sink format.Sink) error {
	return JSON.Read(src, opt, sink)
}

// ReadProto reads a protobuf request, or several that are concatenated.
func ReadProto(src io.Reader, opt format.Options, sink format.Sink) error {
	r := newReader(opt, sink)
	return r.finish(r.readRequest(bufio.NewReaderSize(src, headBytes), 0))
}

// ReadFramed reads requests that each follow their length.
func ReadFramed(src io.Reader, opt format.Options, sink format.Sink) error {
	r := newReader(opt, sink)
	return r.finish(r.readFrames(bufio.NewReaderSize(src, headBytes)))
}

type reader struct {
	limits format.Limits
	sink   format.Sink

	// buf holds the ResourceSpans being read, as a request.
	buf []byte
	// items counts the requests that may break the limit on items.
	items wire.Items

	// batch has what is not yet handed on, and encoded the request that it was decoded from.
	batch   ptrace.Traces
	encoded []byte

	metrics, logs, foreign int // What was skipped.
}

func newReader(opt format.Options, sink format.Sink) *reader {
	items := wire.Items{MaxEmpty: opt.ItemLimit()}
	return &reader{limits: opt.Limits, sink: sink, batch: ptrace.NewTraces(), items: items}
}

func (r *reader) damagef(offset int64, message string, args ...any) {
	r.sink.Warn(format.Damaged(offset, fmt.Sprintf(message, args...)))
}

func (r *reader) finish(err error) error {
	if err != nil {
		return err
	}
	for _, skipped := range []struct {
		n    int
		what string
	}{{r.metrics, "of metrics"}, {r.logs, "of logs"}, {r.foreign, "of JSON other than OTLP traces"}} {
		if skipped.n > 0 {
			r.sink.Warn(format.Note("skipped " + termtext.Count(skipped.n, "record") + " " + skipped.what))
		}
	}
	return r.flush()
}
