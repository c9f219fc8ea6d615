package bytrace_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

// A failer is a test or a property's run.
type failer interface {
	Helper()
	Fatal(...any)
}

func decodeBatch(t failer, b bytrace.Batch) ptrace.Traces {
	t.Helper()
	td, err := b.Decode()
	if err != nil {
		t.Fatal(err)
	}
	return td
}

func unmarshal(t failer, otlp []byte) ptrace.Traces {
	t.Helper()
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(otlp)
	if err != nil {
		t.Fatal(err)
	}
	return td
}

func wantEqual[T any](t failer, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(what, " (-want +got):\n", diff)
	}
}

func wantSameSpans(t failer, got, want []ptrace.Traces) {
	t.Helper()
	wantEqual(t, "number of spans", len(spantest.Spans(got...)), len(spantest.Spans(want...)))
	wantEqual(t, "spans", tracegen.Canonical(t, got...), tracegen.Canonical(t, want...))
}

func wantOneTrace(t failer, td ptrace.Traces, trace pcommon.TraceID, spans int) {
	t.Helper()
	wantEqual(t, "number of spans", td.SpanCount(), spans)
	for _, s := range spantest.Spans(td) {
		wantEqual(t, "trace", s.TraceID(), trace)
	}
}

// addScope adds a scope with spans of the given names. Spans whose names have the
// same first letter are in one trace.
func addScope(rs ptrace.ResourceSpans, name string, spans ...string) ptrace.ScopeSpans {
	ss := rs.ScopeSpans().AppendEmpty()
	ss.Scope().SetName(name)
	for _, name := range spans {
		s := ss.Spans().AppendEmpty()
		s.SetName(name)
		s.SetTraceID(pcommon.TraceID{name[0]})
	}
	return ss
}

func addSchema(rs ptrace.ResourceSpans, markerType string) {
	addScope(rs, markerType).Scope().Attributes().PutStr(marker.KeySchema, "{}")
}

// outline spells a request as "scope:span,span scope: | scope:span", with a bar between resources.
func outline(td ptrace.Traces) string {
	var resources []string
	for _, rs := range td.ResourceSpans().All() {
		var scopes []string
		for _, ss := range rs.ScopeSpans().All() {
			var spans []string
			for _, s := range ss.Spans().All() {
				spans = append(spans, s.Name())
			}
			scopes = append(scopes, ss.Scope().Name()+":"+strings.Join(spans, ","))
		}
		resources = append(resources, strings.Join(scopes, " "))
	}
	return strings.Join(resources, " | ")
}

func outlineRequests(t failer, td ptrace.Traces) []string {
	var outlines []string
	for _, r := range bytrace.Requests(td) {
		outlines = append(outlines, outline(unmarshal(t, r.OTLP)))
	}
	return outlines
}

func TestPartsOfSeveralRequestsJoinToTheSameSpans(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		in := []ptrace.Traces{tracegen.Hostile(t), tracegen.Hostile(t)}
		first, _ := bytrace.Split(in[0])
		second, _ := bytrace.Split(in[1])
		parts := rapid.Permutation(slices.Concat(first, second)).Draw(t, "order")
		var out []ptrace.Traces
		for _, b := range bytrace.Batches(slices.Values(parts)) {
			td := decodeBatch(t, b)
			wantEqual(t, "number of spans", b.Spans(), int64(td.SpanCount()))
			out = append(out, td)
		}
		wantSameSpans(t, out, in)
	})
}

func TestAPartSaysWhatItHolds(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		parts, _ := bytrace.Split(tracegen.Hostile(t))
		for _, p := range parts {
			td := decodeBatch(t, bytrace.Batch{p})
			wantOneTrace(t, td, p.Trace, p.Spans)
			isRoot := func(s spantest.Span) bool { return s.ParentSpanID().IsEmpty() }
			wantEqual(t, "HasRoot", p.HasRoot, slices.ContainsFunc(spantest.Spans(td), isRoot))
		}
	})
}

func TestRequestsHaveOneTraceEachAndKeepEveryField(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		in := tracegen.Hostile(t)
		var out []ptrace.Traces
		traces := map[pcommon.TraceID]bool{}
		for _, r := range bytrace.Requests(in) {
			td := unmarshal(t, r.OTLP)
			wantOneTrace(t, td, r.Trace, r.Spans)
			traces[r.Trace] = true
			out = append(out, td)
		}
		wantEqual(t, "number of requests", len(out), len(traces))
		wantSameSpans(t, out, []ptrace.Traces{in})
	})
}

func TestABatchHasEachResourceOnceWithAllItsSchemas(t *testing.T) {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	addScope(rs, "web", "a1", "b1", "a2")
	addScope(rs, "empty")
	addSchema(rs, "depth")
	addScope(td.ResourceSpans().AppendEmpty(), "db", "a3")
	parts, _ := bytrace.Split(td)
	wantEqual(t, "batch", outline(decodeBatch(t, parts)), "depth: web:a1,a2,b1 | db:a3")
}

func TestARequestHasJustTheSchemasOfItsEvents(t *testing.T) {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	spans := addScope(rs, "web", "b1", "a1", "b2", "c1").Spans()
	for i, markerType := range []string{"depth", "cache", "depth", "unknown"} {
		spans.At(i).Events().AppendEmpty().Attributes().PutStr(marker.KeyType, markerType)
	}
	addSchema(rs, "depth")
	other := td.ResourceSpans().AppendEmpty()
	addSchema(other, "cache")
	addScope(other, "db", "a2")
	want := []string{"web:b1,b2 depth:", "web:a1 cache: | db:a2", "web:c1"}
	wantEqual(t, "requests", outlineRequests(t, td), want)
}

func TestASharedResourceCountsUntilItsLastPartIsReleased(t *testing.T) {
	const large = 100_000
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("large", strings.Repeat("x", large))
	addScope(rs, "web", "a", "b")
	parts, most := bytrace.Split(td)

	first, second := parts[0].Hold(), parts[1].Hold()
	if first < large || second > large/100 || first+second != most {
		t.Errorf("holding takes %d and then %d bytes, and Split said %d for both", first, second, most)
	}
	first, second = parts[0].Release(), parts[1].Release()
	if first > large/100 || first+second != most {
		t.Errorf("releasing frees %d and then %d bytes, of %d", first, second, most)
	}
}

func TestALargeTraceIsCutForBatchesAndWholeAsARequest(t *testing.T) {
	const spans, grpcLimit = 50, 4 << 20
	td := ptrace.NewTraces()
	addScope(td.ResourceSpans().AppendEmpty(), "web", slices.Repeat([]string{strings.Repeat("a", 100_000)}, spans)...)
	parts, _ := bytrace.Split(td)
	total := 0
	for _, b := range bytrace.Batches(slices.Values(parts)) {
		batch := decodeBatch(t, b)
		total += batch.SpanCount()
		if size := new(ptrace.ProtoMarshaler).TracesSize(batch); size >= grpcLimit {
			t.Errorf("a batch has %d bytes", size)
		}
	}
	wantEqual(t, "spans in batches", total, spans)

	requests := bytrace.Requests(td)
	wantEqual(t, "number of requests", len(requests), 1)
	wantOneTrace(t, unmarshal(t, requests[0].OTLP), pcommon.TraceID{'a'}, spans)
}

// pdata's ProtoUnmarshaler keeps field 1000 of a resource, where OTLP once listed scopes.
func TestTheRetiredListOfScopesHidesNoSpan(t *testing.T) {
	td := ptrace.NewTraces()
	addScope(td.ResourceSpans().AppendEmpty(), "web", "a1")
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		t.Fatal(err)
	}
	resource, _ := protowire.ConsumeBytes(request[1:])
	resource = protowire.AppendBytes(protowire.AppendTag(resource, 1000, protowire.BytesType), nil)
	old := unmarshal(t, protowire.AppendBytes([]byte{request[0]}, resource))

	parts, _ := bytrace.Split(old)
	wantEqual(t, "batch", outline(decodeBatch(t, parts)), "web:a1")
	wantEqual(t, "requests", outlineRequests(t, old), []string{"web:a1"})
}
