package mapper_test

import (
	"strconv"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/markermap"
)

// BenchmarkFileOfCalls maps the calls of a function tracer, which come in
// order of their ends, to OTLP protobuf.
func BenchmarkFileOfCalls(b *testing.B) {
	const calls = 500_000
	call := interval("", 0, 0).typed(&marker.Schema{Type: "function"}).with(attribute.Int("function.id", 1))
	for b.Loop() {
		f := pdatamap.NewFile(pdatamap.FileOptions{}, func(otlpdata.Batch) error { return nil })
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

// BenchmarkStreamOfRequests does a Collector's work in one process: it decodes
// requests, maps them, and encodes the batches. The case "unmapped" is the rest
// of that work. Run it with -cpu 1, so that the garbage collector's time counts.
func BenchmarkStreamOfRequests(b *testing.B) {
	intervals := []mark{
		interval("a", 1, 9),
		interval("b", 11, 12),
		interval("c", 13, 19),
		interval("d", 10, 20),
		interval("e", 31, 35),
		interval("f", 36, 39),
		interval("g", 30, 40),
		interval("h", 0, 50),
	}
	phases := []mark{
		begin("h", 0),
		interval("a", 1, 9),
		begin("d", 10),
		instant("i", 11),
		finish("d", 20),
		interval("g", 30, 40),
		instant("j", 45),
		finish("h", 50),
	}
	for _, c := range []struct {
		name               string
		marks              []mark
		mapped, parentless bool
	}{
		{"unmapped", intervals, false, false},
		{"intervals", intervals, true, false},
		{"phases", phases, true, false},
		{"thread", phases, true, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			requests := encodeRequests(b, c.marks, c.parentless)
			encode := func(td ptrace.Traces) { _, _ = new(ptrace.ProtoMarshaler).MarshalTraces(td) }
			for b.Loop() {
				batches := pdatamap.Batcher{Emit: func(b *pdatamap.Batch) { encode(b.Traces()) }}
				s := mapper.NewStream(mapper.StreamOptions{}, batches.Add)
				for tick := range len(requests) + 500 {
					now := t0.Add(time.Duration(tick) * 5 * time.Millisecond)
					if tick%100 == 0 {
						s.Flush(now)
						batches.Flush()
					}
					if tick >= len(requests) {
						continue
					}
					td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(requests[tick])
					if must(b, err); c.mapped {
						pdatamap.Begin(s, td).Commit(now, nil)
					} else {
						encode(td)
					}
				}
				s.Close()
				batches.Flush()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(requests)*requestSize), "ns/marker")
		})
	}
}

const requestSize = 512

// encodeRequests repeats the marks, each time under a span of a new trace or else under none.
func encodeRequests(b *testing.B, marks []mark, parentless bool) (requests [][]byte) {
	encoder := markermap.NewEncoder()
	for n := int64(0); len(requests) < 500; n++ {
		for i, m := range marks {
			m.Start, m.End = m.Start+n*1e8, m.End+n*1e8
			if !parentless {
				m.Trace, m.Parent = mapper.Digest(n).TraceID(), mapper.Digest(n).SpanID()
			}
			encoder.Add(
				m.on(
					1,
				).with(
					attribute.String("db.collection.name", "orders"),
					attribute.String("user.id", strconv.FormatInt(n, 10)),
					attribute.Int("db.response.returned_rows", i),
					attribute.Bool("cache.hit", n%2 == 0),
				).marker(),
			)
		}
		if encoder.Len() >= requestSize {
			request, err := new(ptrace.ProtoMarshaler).MarshalTraces(encoder.Take())
			must(b, err)
			requests = append(requests, request)
		}
	}
	return requests
}
