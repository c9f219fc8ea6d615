package htmlpage

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// These tests ask for every row. The function write checks the size, and that no link
// leads to what was left out.

// edited returns a trace after a change to each span.
func edited(spans []tracegen.Span, change func(i int, s spantest.Span)) ptrace.Traces {
	td := tracegen.Trace(spans...)
	for i, s := range spantest.Spans(td) {
		change(i, s)
	}
	return td
}

func numberedTrace(n int) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:], uint64(n+1))
	return id
}

func TestADeepOrWideTraceOfDistinctNamesFits(t *testing.T) {
	for _, spans := range [][]tracegen.Span{tracegen.Chain(100_000), tracegen.Siblings(100_000)} {
		td := edited(spans, func(i int, s spantest.Span) { s.SetName("name " + strconv.Itoa(i)) })
		wantWords(t, write(t, td, Options{}), "more rows left out to keep this page under 2 MB", "more spans")
	}
}

func TestManyKindsOfFailedRequestFit(t *testing.T) {
	td := edited(tracegen.Siblings(20_000), func(i int, s spantest.Span) {
		s.SetTraceID(numberedTrace(i))
		s.SetName("name " + strconv.Itoa(i))
		s.Status().SetCode(ptrace.StatusCodeError)
		s.Links().AppendEmpty().SetTraceID(numberedTrace(i * 7))
	})
	wantWords(t, write(t, td, Options{}), "20,000 of 20,000 requests failed.",
		"more rows left out", "more histograms left out", "more waterfalls left out")
}

func TestMegabytesOfTextFit(t *testing.T) {
	huge := strings.Repeat(`"`, 1<<20)
	td := edited(tracegen.Chain(3), func(_ int, s spantest.Span) {
		s.SetName(huge)
		s.Status().SetCode(ptrace.StatusCodeError)
		s.Status().SetMessage(huge)
		s.Resource.Resource().Attributes().PutStr("service.name", huge)
		s.Attributes().PutStr(huge, huge)
		s.Attributes().PutStr("after", "still shown")
		for range 5000 {
			s.Events().AppendEmpty().SetName("event")
		}
	})
	page := write(t, td, Options{Options: report.Options{By: huge}, Title: huge})
	wantWords(t, page, "bytes left out …]", "after still shown", "more lines left out")
}

func TestTextThatEscapingMultipliesFitsInEveryPlace(t *testing.T) {
	const spansPerTrace = 50
	for _, char := range []string{`"`, "\x01"} {
		td := edited(tracegen.Siblings(20*spansPerTrace), func(i int, s spantest.Span) {
			long := strconv.Itoa(i) + strings.Repeat(char, 400)
			s.SetTraceID(numberedTrace(i / spansPerTrace))
			s.SetName(long)
			s.Status().SetCode(ptrace.StatusCodeError)
			s.Status().SetMessage(long)
			s.Resource.Resource().Attributes().PutStr("service.name", long)
			s.Attributes().PutBool("spanmark.unfinished", true)
			s.Attributes().PutBool("spanmark.crash", true)
			s.Attributes().PutStr("marker.type", "function")
			for range 3 {
				event := s.Events().AppendEmpty()
				event.SetName(long)
				for key := range 4 {
					event.Attributes().PutStr(long+strconv.Itoa(key), long)
				}
			}
		})
		page := write(t, td, Options{}, slowphase.Budget{Name: "*", Limit: 1})
		wantWords(t, page, "What failed", "Crashes", "Functions",
			"notes left out", "more waterfalls left out", "No room here for 1 span")
		if len(matches(traceIDs, page)) == 0 {
			t.Errorf("%q: no waterfall fits", char)
		}
	}
}
