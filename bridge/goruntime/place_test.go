package goruntime

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

func target(id, parent byte, goroutine, start, end int64) *span {
	return &span{
		Span:     inside.Span{Trace: trace.TraceID{1}, ID: trace.SpanID{id}, Goroutine: goroutine},
		parentID: trace.SpanID{parent}, start: start, end: end, isTarget: true, reading: new(reading),
	}
}

func linked(spans ...*span) []*span {
	r := reading{spans: map[record.IDs]*span{}}
	for _, s := range spans {
		r.spans[s.IDs()] = s
	}
	return r.link()
}

func TestEachRequestGetsARangeOnceUnderItsInnermostSpan(t *testing.T) {
	spans := linked(
		target(1, 0, 7, 100, 900), target(2, 1, 7, 200, 400), target(3, 1, 8, 210, 400),
		target(4, 9, 9, 310, never), // Still open, and its parent is in another process.
	)
	p := &plan{limit: 100}
	ranges := []window.Range{
		{Kind: window.Pause, Start: 10, End: 20},
		{Kind: window.Pause, Start: 300, End: 320},
		{Kind: window.Pause, Start: 890, End: 950},
		{Kind: window.Assist, Goroutine: 7, Start: 250, End: 260},
		{Kind: window.Assist, Goroutine: 7, Start: 500, End: 510},
		{Kind: window.Assist, Goroutine: 6, Start: 500, End: 510},
		{Kind: window.Mark, Start: 300, End: 900},
	}
	r := reading{source: new(source), plan: p}
	replay(findings{ranges: ranges}, spans, r.addToPlan)
	p.addRanges(ranges, spans, 0)
	var got []string
	for _, at := range p.placements {
		where := "on " + at.marker.Thread.Name
		if at.span != nil {
			where = fmt.Sprint("under ", at.span.ID[0])
		}
		got = append(got, fmt.Sprintf("%s %d-%d %s", at.marker.Schema.Type, at.start, at.end, where))
	}
	slices.Sort(got)
	want := []string{
		"go.assist 250-260 under 2", "go.assist 500-510 on GC assists", "go.assist 500-510 under 1",
		"go.mark 300-900 on Go runtime",
		"go.pause 10-20 on Go runtime",
		"go.pause 300-320 on Go runtime", "go.pause 300-320 under 3", "go.pause 310-320 under 4",
		"go.pause 890-900 under 1", "go.pause 890-950 on Go runtime", "go.pause 890-950 under 4",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("placements (-want +got):\n%s", diff)
	}
}

func TestJobsThatOutlastTheirRequestShareAPause(t *testing.T) {
	first, second := target(2, 1, 7, 100, 900), target(3, 1, 7, 200, 900)
	first.hasLocalParent, second.hasLocalParent = true, true
	p := &plan{limit: 100}
	p.addRanges([]window.Range{{Kind: window.Pause, Start: 300, End: 320}}, linked(first, second), never)
	if len(p.placements) != 1 {
		t.Errorf("the pause is under %d spans", len(p.placements))
	}
}

func TestPastTheLimitTheShortestAreCounted(t *testing.T) {
	l := plan{limit: 5}
	for i := range int64(100) {
		l.add(placement{weight: i*37%100 + 1})
	}
	want := inside.Omission{Count: 95, Longest: 95}
	if l.trim(); len(l.placements) != 5 || l.placements[4].weight != 96 || l.omitted.all != want {
		t.Errorf("kept %v, and left out %+v", l.placements, l.omitted)
	}
}

func TestASpanKeepsItsWaitThoughTheClocksDiffer(t *testing.T) {
	const ms = int64(time.Millisecond)
	for _, skew := range []int64{-clockSlack / 2, 0, clockSlack / 2} {
		events := []inside.Event{
			{Time: 10 * ms, Goroutine: 7, Kind: inside.Stop, Cause: inside.Sleep},
			{Time: 20 * ms, Goroutine: 7, Kind: inside.Run},
			{Time: 20*ms + 300, Goroutine: 7, Kind: inside.Stop, Cause: inside.Network},
			{Time: 30 * ms, Goroutine: 7, Kind: inside.Run},
		}
		spans := linked(target(1, 0, 7, ms, 40*ms), target(2, 1, 7, 10*ms-100+skew, 20*ms+100+skew))
		p := &plan{limit: 100}
		replay(findings{events: events}, spans, p.addMarker)
		var got []string
		for _, at := range p.placements {
			got = append(got, fmt.Sprint(at.marker.Name, " under ", at.span.ID[0]))
		}
		want := []string{"waiting for time.Sleep under 2", "waiting for the network under 1"}
		if !slices.Equal(got, want) {
			t.Errorf("with a skew of %d ns: %q", skew, got)
		}
	}
}
