package tracegen

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Span is a span in brief. Its times are nanoseconds after [Epoch], and a
// Parent of zero means none.
type Span struct {
	Service, Name string
	ID, Parent    uint64
	Start, End    int64
}

// Trace returns a batch that holds the spans as one trace.
func Trace(spans ...Span) ptrace.Traces {
	td := ptrace.NewTraces()
	services := map[string]ptrace.SpanSlice{}
	for _, brief := range spans {
		if _, ok := services[brief.Service]; !ok {
			rs := td.ResourceSpans().AppendEmpty()
			if brief.Service != "" {
				rs.Resource().Attributes().PutStr("service.name", brief.Service)
			}
			services[brief.Service] = rs.ScopeSpans().AppendEmpty().Spans()
		}
		s := services[brief.Service].AppendEmpty()
		s.SetTraceID(pcommon.TraceID{15: 1})
		s.SetSpanID(spanID(brief.ID))
		s.SetParentSpanID(spanID(brief.Parent))
		s.SetName(brief.Name)
		s.SetStartTimestamp(pcommon.Timestamp(Epoch + brief.Start))
		s.SetEndTimestamp(pcommon.Timestamp(Epoch + brief.End))
	}
	return td
}

func spanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

// Chain returns n spans, each inside the one before by 1 µs at either end.
func Chain(n int) []Span {
	spans := make([]Span, n)
	for i := range spans {
		spans[i] = Span{"chain", "step", uint64(i + 1), uint64(i), int64(i) * 1000, int64(2*n-i) * 1000}
	}
	return spans
}

// Siblings returns a root and n-1 children that all overlap.
func Siblings(n int) []Span {
	spans := []Span{{"fan", "root", 1, 0, 0, int64(2*n) * 1000}}
	for i := 1; i < n; i++ {
		spans = append(spans, Span{"fan", "task", uint64(i + 1), 1, int64(i) * 1000, int64(n+i) * 1000})
	}
	return spans
}

// Random returns a tree of n spans in three services, with ten names in each.
// Siblings overlap, and some children outlast their parents.
func Random(n int, seed uint64) []Span {
	r := rand.New(rand.NewPCG(seed, 0))
	spans := []Span{{"service0", "root", 1, 0, 0, 60e9}}
	for len(spans) < n {
		parent := spans[r.IntN(len(spans)/8+1)]
		length := parent.End - parent.Start
		start := parent.Start + r.Int64N(length+1)
		spans = append(spans, Span{
			"service" + strconv.Itoa(r.IntN(3)), "op" + strconv.Itoa(r.IntN(10)),
			uint64(len(spans) + 1), parent.ID, start, start + r.Int64N(length/4+1),
		})
	}
	return spans
}
