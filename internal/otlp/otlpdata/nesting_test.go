package otlpdata_test

import (
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

func TestNestingIsRefusedJustWherePdataCannotDecodeIt(t *testing.T) {
	for place := range 5 {
		for maps := range 36 {
			for slices := range 52 {
				td := nested(place, maps, slices)
				encoded, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td)
				_, want := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(encoded)
				if got := otlpdata.CheckNesting(td); (got == nil) != (want == nil) {
					t.Fatalf("%d maps and %d slices in place %d: got %v, but pdata says %v", maps, slices, place, got,
						want)
				}
			}
		}
	}
}

// nested returns a request with one value, in one of the five places that have attributes.
func nested(place, maps, slices int) ptrace.Traces {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	ss := rs.ScopeSpans().AppendEmpty()
	span := ss.Spans().AppendEmpty()
	v := []pcommon.Map{
		rs.Resource().Attributes(), ss.Scope().Attributes(), span.Attributes(),
		span.Events().AppendEmpty().Attributes(), span.Links().AppendEmpty().Attributes(),
	}[place].PutEmpty("key")
	for range maps {
		v = v.SetEmptyMap().PutEmpty("key")
	}
	for range slices {
		v = v.SetEmptySlice().AppendEmpty()
	}
	v.SetInt(1)
	return td
}
