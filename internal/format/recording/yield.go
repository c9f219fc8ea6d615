package recording

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/marker"
)

const batchBytes = 1 << 20

// A yielder hands one run to a sink. It stops at the sink's first error.
type yielder struct {
	run     *replay.Run
	sink    format.Sink
	history History // It may be nil.
	err     error
	marker  marker.Marker
	spans   []placedSpan
	size    int
}

type placedSpan struct {
	span   record.Span
	origin wire.Origin
}

// yield gives the markers first, so that each span finds those recorded under it.
func yield(run *replay.Run, sink format.Sink, history History) error {
	y := yielder{run: run, sink: sink, history: history}
	run.VisitMarkers(y.addMarker)
	run.VisitSpans(y.addSpan)
	y.flush()
	return y.err
}

func (y *yielder) addMarker(item *replay.Item) {
	if y.err != nil || !y.run.Marker(item, &y.marker) {
		return
	}
	if !y.isRepeat(record.IDs{Trace: y.marker.Trace, Span: y.marker.ID}, item.Unfinished) {
		y.err = y.sink.Marker(&y.marker)
	}
}

func (y *yielder) addSpan(item *replay.Item) {
	if y.isRepeat(record.Span(item.Payload).IDs(), item.Unfinished) {
		return
	}
	span, origin := y.run.Span(item)
	y.spans = append(y.spans, placedSpan{span, origin})
	y.size += len(span)
	if y.size >= batchBytes {
		y.flush()
	}
}

func (y *yielder) flush() {
	y.send(y.spans)
	y.spans, y.size = y.spans[:0], 0
}

// send decodes spans. One of them may be malformed, which costs only the one.
func (y *yielder) send(spans []placedSpan) {
	if len(spans) == 0 || y.err != nil {
		return
	}
	var request wire.Gatherer
	for _, s := range spans {
		request.Add(&s.origin, s.span.Message(), nil)
	}
	switch td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request.AppendRequest(nil)); {
	case err == nil:
		y.err = y.sink.Traces(td)
	case len(spans) == 1:
		y.run.ReportUnreadable(spans[0].span, err)
	default:
		for part := range slices.Chunk(spans, (len(spans)+7)/8) {
			y.send(part)
		}
	}
}
