package recording

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

const batchBytes = 1 << 20

// A yielder hands one run to a sink. It stops at the sink's first error.
type yielder struct {
	*run
	opt     format.Options
	sink    format.Sink
	history History // It may be nil.
	err     error
	marker  marker.Marker
	spans   []flagged
	size    int
}

// A flagged span has more attributes than its record.
type flagged struct {
	span  record.Span
	flags []byte
}

// yield gives the markers first, so that each span finds those recorded under it.
func (r *run) yield(opt format.Options, sink format.Sink, history History) error {
	y := yielder{run: r, opt: opt, sink: sink, history: history}
	r.Visit(func(rec ring.Record) {
		if m, ok := record.AsMarker(rec.Payload); ok && m.Kind() != record.KindBegin {
			if take := y.takerOf(rec, m); take != nil {
				y.addMarker(m, record.PositionID(r.ID, rec.Sequence, rec.Offset), false, take)
			}
		}
	})
	for _, m := range r.openMarkers {
		y.addMarker(m, 0, true, sink.Marker)
	}
	r.Visit(func(rec ring.Record) {
		s, ok := record.AsSpan(rec.Payload)
		if ok && y.wants(rec, s.Sampled(), s.IDs().Trace) && !y.isRepeat(s.IDs(), false) {
			y.addSpan(s, nil)
		}
	})
	var settler record.Settler
	for _, open := range r.openSpans {
		if y.isRepeat(open.IDs(), true) {
			continue
		}
		s, _ := settler.Append(nil, open, record.Unlimited)
		s.SetEnd(max(r.last, s.Start()))
		y.addSpan(s, wire.AppendFlag(nil, marker.KeyUnfinished))
	}
	y.flush()
	return y.err
}

func (y *yielder) addMarker(m record.Marker, id uint64, unfinished bool, take func(*marker.Marker) error) {
	if y.err != nil {
		return
	}
	if err := y.dictionary.Decode(m, id, &y.marker); err != nil {
		y.unreadable(m, err)
		return
	}
	if y.isRepeat(record.IDs{Trace: y.marker.Trace, Span: y.marker.ID}, unfinished) {
		return
	}
	if unfinished {
		y.marker.Phase, y.marker.End = marker.Interval, max(y.last, y.marker.Start)
		y.marker.Fields = append(y.marker.Fields, attribute.Bool(marker.KeyUnfinished, true))
	}
	y.err = take(&y.marker)
}

func (y *yielder) addSpan(s record.Span, flags []byte) {
	if origin := y.dictionary.Origin(s.Scope()); origin.Scope == "" || origin.Resource == "" {
		flags = wire.AppendFlag(flags, marker.KeyIncomplete)
	}
	y.spans, y.size = append(y.spans, flagged{s, flags}), y.size+len(s)
	if y.size >= batchBytes {
		y.flush()
	}
}

func (y *yielder) flush() {
	y.send(y.spans)
	y.spans, y.size = y.spans[:0], 0
}

// send decodes spans. A chunk that was not sealed has no checksum, so one of
// them may be malformed: that costs only the one.
func (y *yielder) send(spans []flagged) {
	if len(spans) == 0 || y.err != nil {
		return
	}
	var request wire.Gatherer
	for _, s := range spans {
		request.Add(y.dictionary.Origin(s.span.Scope()), s.span.Message(), s.flags)
	}
	switch td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request.AppendRequest(nil)); {
	case err == nil:
		y.err = y.sink.Traces(td)
	case len(spans) == 1:
		y.unreadable(spans[0].span, err)
	default:
		for part := range slices.Chunk(spans, (len(spans)+7)/8) {
			y.send(part)
		}
	}
}
