package keepnoticeconnector

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

type attrs = map[string]any

func keptFor(reason string) attrs {
	return attrs{"spanmark.kept": true, "spanmark.kept.reason": reason}
}

func traceID(n int) (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

// addSpan adds a span under a resource of its own.
func addSpan(td ptrace.Traces, traceNumber int, start int64, attributes attrs) ptrace.Traces {
	resource := td.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "secret")
	span := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName("secret")
	span.SetTraceID(pcommon.TraceID(traceID(traceNumber)))
	span.SetStartTimestamp(pcommon.Timestamp(start))
	if err := span.Attributes().FromRaw(attributes); err != nil {
		panic(err)
	}
	return td
}

func TestWhatCausesANotice(t *testing.T) {
	const none = "no notice"
	for name, c := range map[string]struct {
		span attrs
		want string
	}{
		"an ordinary span":       {attrs{"http.route": "/"}, none},
		"a kept span":            {keptFor("error"), "error"},
		"the first release's":    {attrs{"spanmark.kept": true}, ""},
		"a later release's":      {keptFor("secret"), ""},
		"one sent on notice":     {keptFor("notice"), none},
		"a reason alone":         {attrs{"spanmark.kept.reason": "slow"}, none},
		"a hang":                 {attrs{"spanmark.hang.name": "secret"}, "hang"},
		"a crash":                {attrs{"spanmark.crash": true}, "unfinished"},
		"an unfinished span":     {attrs{"spanmark.unfinished": true}, "unfinished"},
		"an unfinished interval": {attrs{"spanmark.unfinished": true, "marker.category": "IO"}, none},
		"one that was kept":      {attrs{"spanmark.unfinished": true, "marker.key": "k", "spanmark.kept": true}, ""},
		"flags that are false": {
			attrs{"spanmark.kept": false, "spanmark.unfinished": false, "spanmark.crash": false}, none,
		},
		"flags of another type": {attrs{"spanmark.kept": "yes", "spanmark.crash": 1, "spanmark.kept.reason": 1}, none},
	} {
		got := none
		for _, n := range noticesOf(addSpan(ptrace.NewTraces(), 1, 1, c.span)) {
			got = n.Reason.String()
		}
		assert.Equal(t, c.want, got, name)
	}
	assert.Empty(t, noticesOf(addSpan(ptrace.NewTraces(), 0, 1, keptFor("slow"))), "a span without a trace")
}

func TestANoticeHasTheEarliestStartOfItsTrace(t *testing.T) {
	td := ptrace.NewTraces()
	addSpan(td, 1, 20, keptFor("notice"))
	addSpan(td, 2, 5, nil)
	addSpan(td, 1, 30, keptFor("slow"))
	addSpan(td, 1, 0, keptFor("error"))
	addSpan(td, 3, 100, attrs{"spanmark.hang.name": "query", "spanmark.hang.open_ns": 60})
	assert.Equal(t, []keep.Notice{
		{TraceID: traceID(1), Reason: keep.Slow, Time: 20},
		{TraceID: traceID(3), Reason: keep.Hang, Time: 40},
	}, noticesOf(td))
}

func TestSpansWithoutACauseCostNoAllocation(t *testing.T) {
	td := ptrace.NewTraces()
	for n := range 100 {
		addSpan(td, n+1, 1, keptFor("notice"))
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() { noticesOf(td) }))
}
