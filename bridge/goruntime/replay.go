package goruntime

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/marker"
)

// clockSlack is how far the recorder's clock may be from the execution trace's. It can lead by 40 µs.
const clockSlack = int64(50 * time.Microsecond)

// An edge is the start or the end of a span.
type edge struct {
	// at is its time among the events, and recorded the one that the span has.
	at, recorded int64
	span         *span
	isEnd        bool
}

// replay takes a tracker through some findings and spans. Its markers for the targets go to yield, and so do
// the assists in no span.
func replay(found findings, spans []*span, yield func(*marker.Marker, *span)) *inside.Tracker {
	targets := map[*inside.Span]*span{}
	for _, s := range spans {
		if s.isTarget {
			targets[&s.Span] = s
		}
	}
	tracker := inside.NewTracker(func(m marker.Marker, under *inside.Span) {
		if s := targets[under]; s != nil || under == nil && m.Schema == inside.AssistSchema {
			yield(&m, s)
		}
	})
	for _, s := range spans {
		tracker.Adopt(&s.Span)
	}
	events, assists := found.events, assistsAmong(found.ranges)
	advanceTo := func(at int64) {
		for ; len(events) > 0 && events[0].Time <= at; events = events[1:] {
			tracker.Add(events[0])
		}
		for ; len(assists) > 0 && middleOf(assists[0]) <= at; assists = assists[1:] {
			tracker.AddAssist(assists[0].Goroutine, assists[0].Start, assists[0].End)
		}
	}
	for _, e := range edgesOf(spans, stoppedPeriods(found.events)) {
		advanceTo(e.at)
		if e.isEnd {
			tracker.Close(&e.span.Span, e.at, e.span.MayBeHandedOver)
		} else {
			tracker.Open(&e.span.Span, e.at)
		}
	}
	advanceTo(never)
	return tracker
}

// assistsAmong returns them in the order of their middles, where the clocks are least likely to mislead.
func assistsAmong(ranges []window.Range) []window.Range {
	assists := slices.DeleteFunc(slices.Clone(ranges), func(r window.Range) bool { return r.Kind != window.Assist })
	slices.SortFunc(assists, func(a, b window.Range) int { return cmp.Compare(middleOf(a), middleOf(b)) })
	return assists
}

func middleOf(r window.Range) int64 { return r.Start + (r.End-r.Start)/2 }

// edgesOf takes spans in order of start, and returns their edges in order.
func edgesOf(spans []*span, stopped map[int64][]period) []edge {
	edges := make([]edge, 0, 2*len(spans))
	for _, s := range spans {
		own := stopped[s.Goroutine]
		edges = append(edges, edge{whileRunning(own, s.start), s.start, s, false})
		switch {
		case s.end == never:
		case s.MayBeHandedOver:
			edges = append(edges, edge{max(s.end, whileRunning(own, s.start)), s.end, s, true})
		default:
			edges = append(edges, edge{whileRunning(own, s.end), s.end, s, true})
		}
	}
	slices.SortStableFunc(edges, func(a, b edge) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.recorded, b.recorded))
	})
	return edges
}

// stoppedPeriods returns the times in which each goroutine did not run, in order.
func stoppedPeriods(events []inside.Event) map[int64][]period {
	stopped := map[int64][]period{}
	for _, e := range events {
		own := stopped[e.Goroutine]
		isStopped := len(own) > 0 && own[len(own)-1].end == never
		switch {
		case e.Kind == inside.Run && isStopped:
			own[len(own)-1].end = e.Time
		case e.Kind == inside.Create:
			stopped[e.Goroutine] = append(own, period{0, never})
		case (e.Kind == inside.Stop || e.Kind == inside.Exit) && !isStopped:
			stopped[e.Goroutine] = append(own, period{e.Time, never})
		}
	}
	return stopped
}

// whileRunning moves a time that lies just inside a stopped period out of it. A goroutine
// starts and ends its spans while it runs, so only the two clocks can have put the time there.
func whileRunning(stopped []period, at int64) int64 {
	byEnd := func(p period, at int64) int { return cmp.Compare(p.end, at) }
	i, _ := slices.BinarySearchFunc(stopped, at, byEnd)
	if i == len(stopped) || stopped[i].start > at {
		return at
	}
	p := stopped[i]
	switch sinceStart, untilEnd := at-p.start, p.end-at; {
	case min(sinceStart, untilEnd) > clockSlack:
		return at
	case sinceStart < untilEnd:
		return p.start - 1
	default:
		return p.end
	}
}
