package otlpdata_test

import (
	"bytes"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

type fataler interface{ Fatalf(string, ...any) }

// decodesAsPdata compares the two decoders by what pdata encodes of their results.
func decodesAsPdata(t fataler, request []byte) {
	want, wantErr := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
	got, err := otlpdata.Decode(request)
	if wantErr != nil || err != nil {
		t.Fatalf("got the error %v, and pdata %v", err, wantErr)
	}
	clear(request) // The result must share no memory with it.
	wantBytes, _ := new(ptrace.ProtoMarshaler).MarshalTraces(want)
	gotBytes, _ := new(ptrace.ProtoMarshaler).MarshalTraces(got)
	if !bytes.Equal(gotBytes, wantBytes) {
		t.Fatalf("got\n%q\nwant\n%q", gotBytes, wantBytes)
	}
}

func TestDecodeAgreesWithPdataOnHostileTraces(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		request, _ := new(ptrace.ProtoMarshaler).MarshalTraces(tracegen.Hostile(t))
		decodesAsPdata(t, request)
	})
}

func TestDecodeAgreesWithPdataOnPlainAndNearlyPlainSpans(t *testing.T) {
	simple := []attribute.KeyValue{
		attribute.String("text", "é"), attribute.String("empty", ""), attribute.Int("int", -1),
		attribute.Bool("bool", true), attribute.Float64("float", 0.5),
	}
	for _, more := range [][]attribute.KeyValue{nil, {attribute.Int("int", 2)}, {attribute.IntSlice("ints", nil)}} {
		attrs := append(more, simple...) //nolint:gocritic // Each list is used once.
		for _, inEvent := range []bool{false, true} {
			span := wire.AppendIDs(nil, [16]byte{1}, [8]byte{2}, [8]byte{3})
			span = wire.AppendSpanFlags(wire.AppendKind(wire.AppendTimes(span, 4, 5), 2), 1)
			span = wire.AppendOTLPStatus(wire.AppendText(span, wire.SpanName, "name"), 2, "failed")
			if inEvent {
				span = wire.AppendEvent(span, "event", 6, attrs, wire.ListLimits{Count: -1, Depth: -1})
			} else {
				span = wire.AppendAttributes(span, wire.SpanAttribute, attrs, wire.NoLimits)
			}
			var request wire.Gatherer
			request.Add(&wire.Origin{}, span, nil)
			decodesAsPdata(t, request.AppendRequest(nil))
		}
	}
}
