package goruntime

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// A reading explains the spans of one choice, up to one time.
type reading struct {
	*source
	choice
	// from and until are the Unix times between which events matter.
	from, until int64
	// spans has the targets, and the spans that bear on them.
	spans map[record.IDs]*span
	// targets are the spans that get markers.
	targets []*span

	// These are what the reading has found for the recorder.
	toWrite, toWriteLater, forSnapshot []snapshothook.Marker
	toKeep                             []heldUp
	// isPartial says that the buffer gets only some of what a snapshot has found in the spans that have ended.
	isPartial bool
}

// A span is one of the recorder's, in its tree.
type span struct {
	inside.Span
	parentID   trace.SpanID
	start, end int64
	isSampled  bool
	isTarget   bool
	// root is its outermost known ancestor, which stands for the request.
	root  *span
	depth int
}

func (s *span) ids() record.IDs { return record.IDs{Trace: s.Trace, Span: s.ID} }

// unexplainedFrom returns the time after which nothing is known of the span.
func (s *span) unexplainedFrom() int64 { return max(s.start, s.Done) }

// note adds a span as it was at the time until. Of one that comes twice, the later has its end.
func (r *reading) note(recorded record.Span) {
	ids, end := recorded.IDs(), recorded.End()
	if recorded.Start() > r.until {
		return
	}
	if end == 0 || end > r.until {
		end = never
	}
	if known := r.spans[ids]; known != nil {
		known.end = min(known.end, max(end, known.start))
		return
	}
	s := &span{parentID: recorded.Parent(), start: recorded.Start(), isSampled: recorded.Sampled()}
	s.Span = inside.Span{Trace: ids.Trace, ID: ids.Span, Goroutine: recorded.Goroutine(), IsClient: recorded.IsClient()}
	s.end = max(end, s.start)
	r.spans[ids] = s
}

func (r *reading) chooseTargets() {
	r.host.VisitSpans(max(r.since, r.lastSnapshot), func(s record.Span) {
		_, isWanted := r.traces[s.IDs().Trace]
		if isWanted || r.isSnapshot() && (s.End() == 0 || s.End() > max(r.since, r.lastSnapshot)) {
			r.note(s)
		}
	})
	r.from = r.until
	for ids, s := range r.spans {
		known, _ := r.progress.Get(ids)
		s.Done, s.CutAt = max(known.done, r.lastSnapshot), max(known.cutAt, r.lastSnapshot)
		if s.end == never {
			s.isTarget = r.cut || r.dueAt(s) <= r.until
		} else {
			s.isTarget = s.end > s.Done
		}
		if s.isTarget {
			r.targets = append(r.targets, s)
			r.from = min(r.from, s.start-clockSlack)
		}
	}
	if r.isSnapshot() { // The tracks get all pauses.
		r.from = min(r.from, r.lastSnapshot)
	}
}

// dueAt returns when an open span has to be explained, so that the window has lost none of it.
// The window shrinks by a generation at a time, and the next call may come a second late.
func (r *reading) dueAt(open *span) int64 {
	return open.unexplainedFrom() + (r.reach-int64(time.Second))/3
}

// begin chooses the targets, and returns the window unless there is no need for it.
func (r *reading) begin() (*window.Window, error) {
	if !r.isSnapshot() {
		r.chooseTargets()
		if len(r.targets) == 0 {
			return nil, nil
		}
		return r.copier.Read(r.flight)
	}
	w, err := r.copier.Read(r.flight)
	if err == nil {
		r.since = w.Start() // The buffer may go back much further.
		r.chooseTargets()
	}
	return w, err
}

func (r *reading) run() error {
	r.keepRememberedHolders()
	r.releaseHeld()
	w, err := r.begin()
	if w == nil {
		return err
	}
	r.reach = max(r.until-w.Start(), leastReach)
	r.from = max(r.from, w.Start())
	found, err := r.scan(w)
	if err != nil {
		return err
	}
	spans := r.link()
	p := newPlan(r.choice, r.written, r.maxIntervals)
	tracker := replay(found.events, spans, r.until, r.cut, p)
	p.addRanges(found.ranges, spans, r.tracksFrom())
	if !r.isSnapshot() {
		p.addGaps(r.targets, w.Start())
	}
	r.write(p)
	r.noteProgress(tracker, w.Start())
	return nil
}

// tracksFrom returns the time after which a range that ends goes on a track.
func (r *reading) tracksFrom() int64 {
	if r.isSnapshot() {
		return r.lastSnapshot
	}
	return math.MaxInt64
}

// link returns the spans in order of start, and gives each its place in the tree.
func (r *reading) link() []*span {
	spans := slices.SortedFunc(maps.Values(r.spans), func(a, b *span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
	for _, s := range spans {
		s.root = s
		// A parent that starts later has no root yet. Leaving it out rules out cycles.
		parent := r.spans[record.IDs{Trace: s.Trace, Span: s.parentID}]
		if parent != nil && parent != s && parent.root != nil {
			s.Parent, s.root, s.depth = &parent.Span, parent.root, parent.depth+1
		}
		if !s.isTarget && s.Parent != nil {
			s.Done = s.Parent.Done // What it finds can only be handed back to that.
		}
	}
	return spans
}

// noteProgress remembers what later readings must not repeat, or may not see any more.
func (r *reading) noteProgress(tracker *inside.Tracker, windowStart int64) {
	maps.DeleteFunc(r.waiting, func(_ int64, w seenWait) bool { return w.at < windowStart })
	maps.DeleteFunc(r.written, func(_ uint64, m writtenMarker) bool { return m.at < windowStart })
	explainsAll := r.isSnapshot() && !r.isPartial
	for _, s := range r.targets {
		if r.isPartial && s.end != never {
			continue
		}
		s.Done = r.until
		if r.cut {
			s.CutAt = r.until
		}
		if !explainsAll {
			r.progress.Put(s.ids(), progress{s.Done, s.CutAt})
		}
		if began, isWaiting := tracker.Waiting(s.Goroutine); isWaiting && s.end == never {
			r.waiting[s.Goroutine] = seenWait{began, r.until}
		}
	}
	if explainsAll {
		r.lastSnapshot = r.until
	}
}

func (r *reading) outcome() outcome {
	left := outcome{open: map[trace.TraceID]bool{}, dueAt: never, forSnapshot: r.forSnapshot}
	for _, s := range r.spans {
		if _, isWanted := r.traces[s.Trace]; isWanted && s.end == never {
			left.open[s.Trace] = true
			left.dueAt = min(left.dueAt, r.dueAt(s))
		}
	}
	return left
}
