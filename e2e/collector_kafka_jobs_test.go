package e2e

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/markermap"
)

// This file has the work that the scale-out tests send, and the account of what became of it.
//
// A job has each kind of thing that must stay together on the way: a pair on a
// thread with an interval and an instant inside, and a pair that crosses
// threads. It has these six markers twice, under an ordinary span and under none.
const (
	kafkaJobParts = 13
	kafkaJobSpans = 7
	// kafkaThreads is how many threads take turns to run the jobs.
	kafkaThreads = 64
)

// partKey starts the key of the attribute that names a span or marker of a job.
// The phase follows, so that a pair keeps the attributes of both halves.
const partKey = "part."

// kafkaRequests returns n jobs, from the number first on. The starts, the
// middles, the ends and the ordinary spans go in separate requests.
func kafkaRequests(first, n int64) []ptrace.Traces {
	process := &marker.Process{Attributes: []attribute.KeyValue{attribute.String("service.name", "shop")}}
	starts, middles, ends := markermap.NewEncoder(), markermap.NewEncoder(), markermap.NewEncoder()
	spans := newWireRequest()
	for job := first; job < first+n; job++ {
		at := wireEpoch.UnixNano() + job*1e6
		var under marker.Marker
		binary.BigEndian.PutUint64(under.Trace[8:], uint64(job+1))
		under.Parent = trace.SpanID{7: 1}
		request := spans.span("request", uint64(job+1), 1, 0, 0, time.Hour)
		request.Attributes().PutStr(partKey+"span", fmt.Sprint("request ", job))

		for _, base := range []marker.Marker{under, {}} {
			add := func(to *markermap.Encoder, phase marker.Phase, name string, from, until, thread int64, key string) {
				m := base
				m.Name, m.Phase = name, phase
				m.Start, m.End = at+from, at+until
				m.Key, m.Async = key, key != ""
				m.Process, m.Thread.ID = process, thread
				part := fmt.Sprintf("%s %d under %s", name, job, base.Parent)
				m.Fields = []attribute.KeyValue{attribute.String(partKey+phase.String(), part)}
				to.Add(&m)
			}
			thread := 1 + job%kafkaThreads
			add(starts, marker.Start, "task", 0, 0, thread, "")
			add(starts, marker.Start, "fetch", 950e3, 950e3, thread, fmt.Sprint(job))
			add(middles, marker.Interval, "step", 100e3, 500e3, thread, "")
			add(middles, marker.Instant, "tick", 200e3, 200e3, thread, "")
			add(ends, marker.End, "task", 900e3, 900e3, thread, "")
			add(ends, marker.End, "fetch", 990e3, 990e3, thread+1, fmt.Sprint(job))
		}
	}
	return []ptrace.Traces{starts.Take(), middles.Take(), ends.Take(), spans.Traces}
}

// isRetried reports whether an OTLP sender tries a request again after the error.
func isRetried(err error) bool {
	return strings.HasPrefix(err.Error(), "503 ") || os.IsTimeout(err)
}

// sendWithRetries returns once the gateway has acknowledged a request. It may run beside the test.
func (s *scaleOut) sendWithRetries(td ptrace.Traces) {
	s.t.Helper()
	// The timeout is shorter than a gateway waits for the broker, so some senders leave before their answer.
	const tries, timeout = 100, 2 * time.Second
	err := s.gateway.SendWithin(timeout, td)
	for try := 1; err != nil && isRetried(err) && try < tries; try++ {
		time.Sleep(200 * time.Millisecond)
		err = s.gateway.SendWithin(timeout, td)
	}
	if err != nil {
		s.t.Errorf("the gateway did not take a request: %v", err)
	}
}

// A jobAccount says what became of the spans and markers that were sent.
type jobAccount struct {
	sent    int
	missing []string
	// repeatedSpans and repeatedMarkers count arrivals after the first.
	repeatedSpans, repeatedMarkers int
	// halves counts the spans that are a start or an end alone.
	halves int
	// mismatched lists the spans that have the start of one pair and the end of another.
	mismatched []string
}

func accountForJobs(sent, arrived []spantest.Span) jobAccount {
	a := jobAccount{sent: len(sent)}
	arrivals := countParts(arrived)
	for part := range countParts(sent) {
		switch n := arrivals[part]; {
		case n == 0:
			a.missing = append(a.missing, part)
		case strings.HasPrefix(part, partKey+"span"):
			a.repeatedSpans += n - 1
		default:
			a.repeatedMarkers += n - 1
		}
	}
	for _, s := range arrived {
		start, end := s.Attr(partKey+"start"), s.Attr(partKey+"end")
		switch {
		case halfOf(s) != "":
			a.halves++
		case start != end:
			a.mismatched = append(a.mismatched, start+" with "+end)
		}
	}
	return a
}

// countParts returns how often each part of a job is in the spans or their events.
func countParts(spans []spantest.Span) map[string]int {
	counts := map[string]int{}
	add := func(attributes pcommon.Map) {
		for key, value := range attributes.All() {
			if strings.HasPrefix(key, partKey) {
				counts[key+"="+value.Str()]++
			}
		}
	}
	for _, s := range spans {
		add(s.Attributes())
		for _, event := range s.Events().All() {
			add(event.Attributes())
		}
	}
	return counts
}

// check logs the account, and fails the test if anything is lost or wrong.
func (a jobAccount) check(t *testing.T) {
	t.Helper()
	t.Logf("of %d spans and markers, %d spans and %d markers were repeated; %d halves of pairs came out alone",
		a.sent, a.repeatedSpans, a.repeatedMarkers, a.halves)
	if len(a.missing) > 0 {
		t.Errorf("%d are lost, such as %s", len(a.missing), a.missing[0])
	}
	if len(a.mismatched) > 0 {
		t.Errorf("%d spans join halves of different pairs, such as %s", len(a.mismatched), a.mismatched[0])
	}
}
