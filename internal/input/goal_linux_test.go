package input_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// BenchmarkGoalReadOTLP compares all that a Reader does to a file of 100,000
// HotROD-like spans with pdata's unmarshal alone of the same requests, already
// in memory. Both discard each batch. Costs are the process's CPU time, the
// garbage collector's included, over five interleaved rounds.
func BenchmarkGoalReadOTLP(b *testing.B) {
	const spans = 100_000
	hotrod := capture(b, "otel/hotrod.otlp.binpb")
	for _, form := range []struct {
		name      string
		marshal   ptrace.Marshaler
		unmarshal ptrace.Unmarshaler
		framed    bool
	}{
		{"protobuf", new(ptrace.ProtoMarshaler), new(ptrace.ProtoUnmarshaler), true},
		{"JSON", new(ptrace.JSONMarshaler), new(ptrace.JSONUnmarshaler), false},
	} {
		var requests [][]byte
		var file []byte
		for td := range tracegen.Repeat(hotrod, spans) {
			request := must(form.marshal.MarshalTraces(td))
			requests = append(requests, request)
			if form.framed {
				file = append(binary.BigEndian.AppendUint32(file, uint32(len(request))), request...)
			} else {
				file = append(append(file, request...), '\n')
			}
		}
		path := filepath.Join(b.TempDir(), "traces")
		if err := os.WriteFile(path, file, 0o600); err != nil {
			b.Fatal(err)
		}
		timed := func(name string, work func()) cpubench.Case {
			return cpubench.Case{Name: name, Run: func() float64 { return float64(cpubench.Process(work)) / spans }}
		}
		results := cpubench.Interleave(5,
			timed("pdata", func() {
				for _, request := range requests {
					must(form.unmarshal.UnmarshalTraces(request))
				}
			}),
			timed("spanmark", func() {
				discard := otlpdata.Decoding(func(ptrace.Traces) error { return nil })
				sum, err := input.NewReader(options()).Read(b.Context(), path, discard)
				if err != nil || sum.Spans < spans {
					b.Fatal(sum.Spans, err)
				}
			}))
		cpubench.Figure("Read OTLP "+form.name,
			fmt.Sprintf("%.2f× the CPU of pdata's unmarshal alone (%.0f and %.0f ns a span)",
				results.Ratio("spanmark", "pdata"), results.Cost("spanmark"), results.Cost("pdata")))
	}
}
