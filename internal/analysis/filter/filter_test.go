package filter_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/filter"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

var epoch = time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)

// input has three traces, whose spans are named after them: a from 0 to 1 s,
// b from 2 to 5 s through db, and c from 6 to 8 s with an error.
func input() ptrace.Traces {
	td := ptrace.NewTraces()
	add := func(name, service string, trace pcommon.TraceID, from, to int) ptrace.Span {
		rs := td.ResourceSpans().AppendEmpty()
		rs.Resource().Attributes().PutStr("service.name", service)
		s := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		s.SetName(name)
		s.SetTraceID(trace)
		s.SetSpanID(pcommon.SpanID{byte(td.SpanCount())})
		s.SetStartTimestamp(pcommon.NewTimestampFromTime(epoch.Add(time.Duration(from) * time.Second)))
		s.SetEndTimestamp(pcommon.NewTimestampFromTime(epoch.Add(time.Duration(to) * time.Second)))
		return s
	}
	add("a", "web", pcommon.TraceID{0xab, 0xcd}, 0, 1)
	add("b", "web", pcommon.TraceID{14: 0x01, 15: 0x23}, 2, 4)
	add("b", "db", pcommon.TraceID{14: 0x01, 15: 0x23}, 3, 5)
	add("c", "web", pcommon.TraceID{0xef}, 6, 8).Status().SetCode(ptrace.StatusCodeError)
	return td
}

func apply(t *testing.T, f filter.Filter, td ptrace.Traces) []ptrace.Traces {
	kept, err := f.Batch(otlpdata.Decoded(td))
	if err == nil {
		td, err = kept.Traces()
	}
	if err != nil || td.SpanCount() != kept.SpanCount() {
		t.Fatalf("the batch counts %d spans: %v", kept.SpanCount(), err)
	}
	if !f.NeedsTree() {
		return []ptrace.Traces{td}
	}
	var all spantree.Builder
	all.Add(td)
	return slices.Collect(filter.Batches(f.Traces(all.Build())))
}

func TestFiltersKeepWholeTraces(t *testing.T) {
	at := func(s string) filter.Time {
		moment, err := filter.ParseTime(s)
		if err != nil {
			t.Fatal(err)
		}
		return moment
	}
	for _, tc := range []struct {
		want string
		f    filter.Filter
	}{
		{"abbc", filter.Filter{}},
		{"abb", filter.Filter{IDs: []filter.ID{"abc", "123"}}},
		{"bb", filter.Filter{IDs: []filter.ID{"0000000000000123"}}},
		{"bb", filter.Filter{Services: []string{"db"}}},
		{"c", filter.Filter{Errors: true}},
		{"", filter.Filter{Errors: true, Services: []string{"db"}}},
		{"bb", filter.Filter{MinDuration: 3 * time.Second}},
		{"bbc", filter.Filter{Slowest: 2}},
		{"c", filter.Filter{Slowest: 1, Since: at("5.5s")}},
		{"bbc", filter.Filter{Since: at("-3s")}},
		{"a", filter.Filter{Until: at("0s")}},
		{"bb", filter.Filter{Since: at("2026-01-31T10:00:04.5+01:00"), Until: at("2026-01-31T09:00:05Z")}},
		{"abbc", filter.Filter{Since: at("1000-01-01T00:00:00Z"), Until: at("9999-01-01T00:00:00Z")}},
	} {
		var names []string
		for _, s := range spantest.Spans(apply(t, tc.f, input())...) {
			names = append(names, s.Name())
		}
		slices.Sort(names)
		if got := strings.Join(names, ""); got != tc.want {
			t.Errorf("%+v: got %q, want %q", tc.f, got, tc.want)
		}
	}
}

func TestAnEventKeepsItsSchema(t *testing.T) {
	for _, f := range []filter.Filter{{Errors: true}, {IDs: []filter.ID{"ef"}}} {
		td := input()
		spans := spantest.Spans(td)
		spans[3].Events().AppendEmpty().Attributes().PutStr(marker.KeyType, "query")
		spans[0].Scope.Scope().SetName("query")
		spans[0].Scope.Scope().Attributes().PutStr(marker.KeySchema, "{}")
		found := false
		for _, rs := range apply(t, f, td)[0].ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				found = found || spantest.Attr(ss.Scope().Attributes(), marker.KeySchema) == "{}"
			}
		}
		if !found {
			t.Errorf("%+v lost the schema", f)
		}
	}
}
