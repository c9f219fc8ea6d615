package bridge

import (
	"context"
	"errors"
	"reflect"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A recorder without a destination may still export spans, through a processor such as
// the SDK's batch processor. This file accounts for what is handed on in that way.

// holdsExporter reports whether a processor, or one that it wraps, has a field for an
// exporter. Other fields are not read, since the processor may be writing to them.
func holdsExporter(v reflect.Value, depth int) bool {
	switch kind := v.Kind(); {
	case depth == 0:
	case kind == reflect.Pointer || kind == reflect.Interface:
		return holdsExporter(v.Elem(), depth-1)
	case kind == reflect.Slice:
		for i := range v.Len() {
			if holdsExporter(v.Index(i), depth-1) {
				return true
			}
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if isExporter(field.Type) || isProcessors(field.Type) && holdsExporter(value, depth-1) {
				return true
			}
		}
	}
	return false
}

// maxWrapping bounds the search of holdsExporter, as processors may refer to each other.
const maxWrapping = 12

func isExporter(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[sdktrace.SpanExporter]()) || t.Implements(reflect.TypeFor[otlptrace.Client]())
}

// isProcessors reports whether a type is that of a processor, or of a slice of them.
func isProcessors(t reflect.Type) bool {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t.Implements(reflect.TypeFor[sdktrace.SpanProcessor]())
}

func (r *Recorder) shutdownWithoutDestination(ctx context.Context) error {
	if r.findsStrandedMarkers() {
		otel.Handle(errStrandedMarkers)
	}
	if r.file == nil || !r.strandsMarkers.Load() {
		return r.provider.shutdownProcessors(ctx)
	}
	// The batch processor tells of a failed export in its ForceFlush, not in its Shutdown.
	flushErr := r.provider.flushProcessors(ctx)
	err := errors.Join(flushErr, r.provider.shutdownProcessors(ctx))
	if err == nil {
		r.acknowledgeHandedOn()
	}
	return err
}

// acknowledgeHandedOn notes in the mapped file that the backend has the spans which a
// processor exported.
func (r *Recorder) acknowledgeHandedOn() {
	var handedOn []ring.Position
	r.buffer.Visit(func(rec ring.Record) {
		if s, ok := record.AsSpan(rec.Payload); ok && s.HandedOn() {
			handedOn = append(handedOn, rec.Position)
		}
	})
	r.buffer.Acknowledge(0, handedOn, ring.Counts{})
}

var errStrandedMarkers = errors.New("spanmark: markers are recorded and not exported, since span processors " +
	"do not see them; give the exporter to WithSpanExporter or WithOTLP in place of a batch processor")

// noteProcessor follows the addition of a processor. The caller holds the provider's lock.
func (r *Recorder) noteProcessor(p *processor, count int) {
	r.buffer.NoteProcessors(count)
	// One that is not known to export may do so, unless a sidecar is there for that.
	mayExport := p.exports || r.file == nil
	if r.config.exports() || !mayExport || r.strandsMarkers.Swap(true) {
		return
	}
	r.every(time.Second, func() {
		if r.findsStrandedMarkers() {
			go otel.Handle(errStrandedMarkers) // The handler may call Shutdown, which waits for this goroutine.
		}
	})
}

// findsStrandedMarkers reports true once: when there are markers that have no way out.
func (r *Recorder) findsStrandedMarkers() bool {
	if !r.strandsMarkers.Load() || r.toldOfStranded.Load() || r.buffer.Written().Markers == 0 {
		return false
	}
	return !r.toldOfStranded.Swap(true)
}
