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

// decodesAsPdata compares the two decoders by whether they fail, and by what pdata encodes of their results.
func decodesAsPdata(t fataler, request []byte) (isWellFormed bool) {
	want, wantErr := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
	got, err := otlpdata.Decode(request)
	if (wantErr == nil) != (err == nil) {
		t.Fatalf("got the error %v, and pdata %v, for %q", err, wantErr, request)
	}
	if err != nil {
		return false
	}
	clear(request) // The result must share no memory with it.
	wantBytes, _ := new(ptrace.ProtoMarshaler).MarshalTraces(want)
	gotBytes, _ := new(ptrace.ProtoMarshaler).MarshalTraces(got)
	if !bytes.Equal(gotBytes, wantBytes) {
		t.Fatalf("got\n%q\nwant\n%q", gotBytes, wantBytes)
	}
	return true
}

func TestDecodeAgreesWithPdataOnHostileTraces(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		request, _ := new(ptrace.ProtoMarshaler).MarshalTraces(tracegen.Hostile(t))
		if !decodesAsPdata(t, request) {
			t.Fatal("neither decodes the request")
		}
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
			if !decodesAsPdata(t, request.AppendRequest(nil)) {
				t.Fatal("neither decodes the request")
			}
		}
	}
}

func TestDecodeAgreesWithPdataWhicheverByteIsDamaged(t *testing.T) {
	td := ptrace.NewTraces()
	resourceSpans := td.ResourceSpans().AppendEmpty()
	resourceSpans.SetSchemaUrl("r")
	scopeSpans := resourceSpans.ScopeSpans().AppendEmpty()
	scopeSpans.Scope().SetName("s")
	plain := scopeSpans.Spans().AppendEmpty()
	plain.SetTraceID([16]byte{1})
	plain.SetParentSpanID([8]byte{2})
	plain.SetName("a")
	plain.SetKind(ptrace.SpanKindClient)
	plain.SetFlags(1)
	plain.Status().SetCode(ptrace.StatusCodeError)
	plain.Status().SetMessage("b")
	plain.Attributes().PutInt("c", 300)
	plain.Attributes().PutBool("d", true)
	plain.Events().AppendEmpty().Attributes().PutStr("e", "f")
	for range 8 { // With fewer plain spans before the linked one, pdata would get the whole request.
		scopeSpans.Spans().AppendEmpty()
	}
	scopeSpans.Spans().AppendEmpty().Links().AppendEmpty()
	scopeSpans.Spans().AppendEmpty().SetName("last")
	sound, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td)

	outcomes := map[bool]int{}
	for at := range sound {
		outcomes[decodesAsPdata(t, bytes.Clone(sound[:at]))]++
		for value := range 256 {
			damaged := bytes.Clone(sound)
			damaged[at] = byte(value)
			outcomes[decodesAsPdata(t, damaged)]++
		}
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("%d requests decode, and %d do not", outcomes[true], outcomes[false])
	}
}
