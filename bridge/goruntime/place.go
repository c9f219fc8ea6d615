package goruntime

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A span is a [snapshothook.Span] in its tree.
type span struct {
	context    trace.SpanContext
	goroutine  int64
	start, end int64
	// root is its outermost ancestor in the buffer, which stands for the request.
	root  *span
	depth int
}

// A placement is an event on a track or, clipped to it, under a span.
type placement struct {
	*event
	span       *span
	start, end int64
}

func (p placement) duration() int64 { return p.end - p.start }

func onTrack(e *event) placement { return placement{e, nil, e.start, e.end} }

func under(s *span, e *event) placement {
	return placement{e, s, max(e.start, s.start), min(e.end, s.end)}
}

// better prefers the span that has more of the event, and then the inner one.
func better(a, b placement) placement {
	if a.span == nil {
		return b
	}
	preference := cmp.Or(
		cmp.Compare(b.duration(), a.duration()),
		cmp.Compare(b.span.depth, a.span.depth),
		cmp.Compare(b.span.start, a.span.start),
	)
	if preference > 0 {
		return b
	}
	return a
}

// A plan keeps the longest placements, and counts the rest.
type plan struct {
	limit      int
	placements []placement
	omitted    omission
}

// place puts a pause on a track, and under one span of each request. An assist
// goes under one of the spans that its goroutine started, or else on a track. So
// no sum by name counts the same lost time twice.
func place(events []event, timings []snapshothook.Span, limit int) *plan {
	p := &plan{limit: limit}
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(a.start, b.start) })
	var pauses []*event
	assists := map[int64][]*event{}
	for i := range events {
		e := &events[i]
		if e.kind == gotrace.TypeAssist {
			assists[e.goroutine] = append(assists[e.goroutine], e)
			continue
		}
		p.add(onTrack(e))
		if e.kind == gotrace.TypePause {
			pauses = append(pauses, e)
		}
	}
	spans := link(timings)
	p.addPauses(pauses, spans)
	p.addAssists(assists, spans)
	p.trim()
	return p
}

func (p *plan) addPauses(pauses []*event, spans []*span) {
	byRequest := map[*span]placement{}
	for e, open := range overlaps(pauses, spans) {
		clear(byRequest)
		for _, s := range open {
			byRequest[s.root] = better(byRequest[s.root], under(s, e))
		}
		for _, best := range byRequest {
			p.add(best)
		}
	}
}

func (p *plan) addAssists(assists map[int64][]*event, spans []*span) {
	started := map[int64][]*span{}
	for _, s := range spans {
		if assists[s.goroutine] != nil {
			started[s.goroutine] = append(started[s.goroutine], s)
		}
	}
	for goroutine, own := range assists {
		for e, open := range overlaps(own, started[goroutine]) {
			best := onTrack(e)
			for _, s := range open {
				best = better(best, under(s, e))
			}
			p.add(best)
		}
	}
}

// link takes timings in order of start, in which a parent is before its children.
func link(timings []snapshothook.Span) []*span {
	type id struct {
		trace trace.TraceID
		span  trace.SpanID
	}
	seen := make(map[id]*span, len(timings))
	spans := make([]*span, len(timings))
	for i, t := range timings {
		s := &span{context: t.Context, goroutine: t.Goroutine, start: t.Start, end: math.MaxInt64}
		if t.End != 0 {
			s.end = t.End
		}
		s.root = s
		if parent := seen[id{t.Context.TraceID(), t.Parent}]; parent != nil {
			s.root, s.depth = parent.root, parent.depth+1
		}
		spans[i], seen[id{t.Context.TraceID(), t.Context.SpanID()}] = s, s
	}
	return spans
}

// overlaps yields each event with the spans that are open in it. Both lists are
// in order of start, and the events do not overlap each other.
func overlaps(events []*event, spans []*span) iter.Seq2[*event, []*span] {
	return func(yield func(*event, []*span) bool) {
		var open []*span
		for _, e := range events {
			for ; len(spans) > 0 && spans[0].start < e.end; spans = spans[1:] {
				open = append(open, spans[0])
			}
			open = slices.DeleteFunc(open, func(s *span) bool { return s.end <= e.start })
			if !yield(e, open) {
				return
			}
		}
	}
}

func (p *plan) add(at placement) {
	if at.duration() <= 0 {
		return
	}
	if p.placements = append(p.placements, at); len(p.placements)/2 > p.limit {
		p.trim()
	}
}

func (p *plan) trim() {
	if len(p.placements) <= p.limit {
		return
	}
	slices.SortFunc(p.placements, func(a, b placement) int { return cmp.Compare(b.duration(), a.duration()) })
	p.omitted.Count += len(p.placements) - p.limit
	p.omitted.Longest = max(p.omitted.Longest, time.Duration(p.placements[p.limit].duration()))
	p.placements = p.placements[:p.limit]
}

type pause struct {
	Reason string `marker:"go.pause.reason,title=Reason"`
}

type assist struct {
	Goroutine int64 `marker:"go.goroutine.id,title=Goroutine"`
}

type omission struct {
	Count   int           `marker:"go.omitted.count,label,title=Intervals left out"`
	Longest time.Duration `marker:"go.omitted.longest,title=Longest"`
}

// wholeProcess tells a pause itself from what requests lost to it.
const wholeProcess = ", whole process"

// The types are those that an execution trace has when read as a file.
var (
	pauseType    = bridge.Define[pause](gotrace.TypePause, marker.GC)
	assistType   = bridge.Define[assist](gotrace.TypeAssist, marker.GC)
	markType     = bridge.Define[struct{}](gotrace.TypeMark, marker.GC)
	omissionType = bridge.Define[omission]("go.omitted", marker.GC)

	assistTrack = bridge.OnTrack("GC assists")
)

func (p *plan) write(r *bridge.Recorder) {
	for _, at := range p.placements {
		at.write(r)
	}
	if p.omitted.Count > 0 {
		name := bridge.Named("pauses and assists left out")
		omissionType.Instant(context.Background(), p.omitted, name, bridge.To(r), runtimeTrack)
	}
}

func (p placement) write(r *bridge.Recorder) {
	ctx := context.Background()
	options := []bridge.MarkerOption{
		bridge.To(r),
		bridge.Named(p.name),
		bridge.In(p.category),
		bridge.Between(time.Unix(0, p.start), time.Unix(0, p.end)),
	}
	// On a track, a key keeps intervals that only happen to coincide from nesting.
	switch {
	case p.span != nil:
		ctx = trace.ContextWithSpanContext(ctx, p.span.context)
		options = append(options, bridge.OnThread(marker.Thread{ID: p.span.goroutine}))
	case p.kind == gotrace.TypeAssist:
		options = append(options, assistTrack, bridge.Key(p.kind))
	case p.kind == gotrace.TypePause:
		options = append(options, runtimeTrack, bridge.Key(p.kind), bridge.Named(p.name+wholeProcess))
	default:
		options = append(options, runtimeTrack, bridge.Key(p.kind))
	}
	switch p.kind {
	case gotrace.TypePause:
		pauseType.Mark(ctx, pause{p.reason}, options...)
	case gotrace.TypeAssist:
		assistType.Mark(ctx, assist{p.goroutine}, options...)
	default:
		markType.Mark(ctx, struct{}{}, options...)
	}
}
