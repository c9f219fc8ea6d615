package mapper

import (
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// BenchmarkFileOfCalls maps the calls of a function tracer, which come in
// order of their ends, to OTLP protobuf.
func BenchmarkFileOfCalls(b *testing.B) {
	const calls = 500_000
	call := interval("", 0, 0).typed(&marker.Schema{Type: "function"}).with(attribute.Int("function.id", 1))
	for b.Loop() {
		f := NewFile(FileOptions{}, func(td ptrace.Traces) error {
			_, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(td)
			return err
		})
		for i := range int64(calls) {
			call.Name, call.Start, call.End = "leaf", epoch+10*i, epoch+10*i+5
			if i%8 == 7 {
				call.Name, call.Start = "parent", epoch+10*(i-7)
			}
			_ = f.Add(call.marker()) // Finish returns any error.
		}
		must(b, f.Finish())
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*calls), "ns/marker")
}

// BenchmarkStreamOfRequests maps marker spans of every phase, a request at a time.
func BenchmarkStreamOfRequests(b *testing.B) {
	s := NewStream(StreamOptions{}, func(ptrace.Traces) {})
	encoder, now, n := NewEncoder(), t0, int64(0)
	for b.Loop() {
		b.StopTimer()
		for range 128 {
			n += 10
			for i, m := range []mark{begin("a", n), interval("b", n+1, n+3), instant("i", n+2), finish("a", n+4)} {
				m.Trace, m.Parent = digest(n).traceID(), theSpan
				encoder.Add(m.with(attribute.Int64("n", n), attribute.Int("i", i)).marker())
			}
		}
		td := encoder.Take()
		b.StartTimer()
		s.Begin(td).Commit(now)
		if now = now.Add(5 * time.Millisecond); now.UnixMilli()%500 == 0 {
			s.Flush(now)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*512), "ns/marker")
}
