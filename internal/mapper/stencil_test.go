package mapper

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

// mapWithProto maps with EmitProto set, and returns how many spans each of its
// requests held.
func mapWithProto(tb fataler, rules string, marks ...mark) (f *fileRig, requests []int) {
	tb.Helper()
	f = newFileRig(FileOptions{Rules: rulesOf(tb, rules), EmitProto: func(request []byte, spans int) error {
		td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(slices.Clone(request))
		must(tb, err)
		equal(tb, "spans in a request", spans, td.SpanCount())
		equal(tb, "a request within 2 MiB", len(request) < 2<<20, true)
		f.output.emit(td)
		requests = append(requests, spans)
		return nil
	}})
	f.add(tb, marks...)
	return f.finish(tb), requests
}

// eachAlone returns every span as a request of its own, in a fixed order.
func eachAlone(tb fataler, o *output) (requests []string) {
	tb.Helper()
	for _, s := range o.spans() {
		td := ptrace.NewTraces()
		rs := td.ResourceSpans().AppendEmpty()
		s.Resource.Resource().CopyTo(rs.Resource())
		rs.SetSchemaUrl(s.Resource.SchemaUrl())
		ss := rs.ScopeSpans().AppendEmpty()
		s.Scope.Scope().CopyTo(ss.Scope())
		s.CopyTo(ss.Spans().AppendEmpty())
		requests = append(requests, string(protobuf(tb, td)))
	}
	slices.Sort(requests)
	return requests
}

func TestEmitProtoChangesNoSpan(t *testing.T) {
	const rules = "rules: [{match: {name: b}, status: error, status_message: failed, kind: client}]"
	call := &marker.Schema{Type: "function", Fields: []marker.Field{{Key: "n"}}}
	versioned := &marker.Process{Attributes: other.Attributes, SchemaURL: "https://opentelemetry.io/schemas/1.45.0"}
	copies := 0
	tracegen.Check(t, func(t *rapid.T) {
		marks := slices.Concat(drawMarks(t), drawMarks(t))
		for i, m := range marks {
			switch rapid.IntRange(0, 9).Draw(t, "variety") {
			case 0:
				m.Links = []marker.Link{{ID: marks[0].ID}}
			case 1:
				m.Phase, m.Start, m.ID, m.Fields = marker.Interval, 0, trace.SpanID{}, nil
			case 2, 3:
				m = interval(m.Name, int64(i), 70).in(versioned)
			default:
				m.ID = trace.SpanID{}
				m = m.typed(call).with(attribute.String("n", strings.Repeat("x", 200)))
			}
			marks[i] = m
		}
		got, requests := mapWithProto(t, rules, marks...)
		want := mapFile(t, rules, marks...)
		equal(t, "spans", eachAlone(t, &got.output), eachAlone(t, &want.output))
		equal(t, "stats", got.Stats(), want.Stats())
		copies += len(requests)
	})
	if copies == 0 {
		t.Error("no span went to EmitProto")
	}
}

func repeats(n int64) (marks []mark) {
	for i := range n {
		marks = append(marks, interval("call", i, i+1).with(attribute.String("text", strings.Repeat("x", 1000))))
	}
	return marks
}

func TestEmitProtoTakesAllButTheFirstOfEqualSpans(t *testing.T) {
	f, requests := mapWithProto(t, "", repeats(3000)...)
	copies := 0
	for _, n := range requests {
		copies += n
	}
	if copies != 2999 || len(requests) < 3 {
		t.Errorf("got requests of %v spans, want 2999 spans in several", requests)
	}
	equal(t, "spans", eachAlone(t, &f.output), eachAlone(t, &mapFile(t, "", repeats(3000)...).output))
}

func TestAnErrorOfEmitProtoEndsTheMapping(t *testing.T) {
	full, calls := errors.New("full"), 0
	f := newFileRig(FileOptions{EmitProto: func([]byte, int) error {
		calls++
		return full
	}})
	f.add(t, repeats(3000)...)
	if err := f.Finish(); !errors.Is(err, full) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
