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

	harvest
}

// A span is one of the recorder's, in its tree.
type span struct {
	inside.Span
	parentID   trace.SpanID
	start, end int64
	isSampled  bool
	isTarget   bool
	// isKept says that a target's trace is kept.
	isKept bool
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
	r.host.VisitSpans(r.since, func(s record.Span) {
		_, isWanted := r.traces[s.IDs().Trace]
		if isWanted || r.isSnapshot() && (s.End() == 0 || s.End() > r.since) {
			r.note(s)
		}
	})
	r.from = r.until
	for ids, s := range r.spans {
		known, _ := r.progress.Get(ids)
		lastSnapshot := r.snapshots.lastFor(s.end)
		s.Done, s.CutAt = max(known.done, lastSnapshot), max(known.cutAt, lastSnapshot)
		if s.end == never {
			s.isTarget = r.cut || r.dueAt(s) <= r.until
		} else {
			s.isTarget = s.end > s.Done
		}
		if s.isTarget {
			s.isKept = r.host.IsKept(s.Trace)
			r.targets = append(r.targets, s)
			r.from = min(r.from, s.start-clockSlack)
		}
	}
	if r.isSnapshot() { // The tracks get all pauses.
		r.from = min(r.from, r.snapshots.last())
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
		return r.copier.Read(r.flight, r.from)
	}
	w, err := r.copier.Read(r.flight, 0)
	if err == nil {
		r.since = max(w.Start(), r.snapshots.last()) // The buffer may go back much further.
		r.chooseTargets()
	}
	return w, err
}

func (r *reading) run() error {
	r.keepRememberedHolders()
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
	limit := r.maxIntervals
	if r.isSnapshot() { // No later reading repeats its markers, so a low limit must not take any from a kept trace.
		limit = max(limit, defaultMaxIntervals)
	}
	p := &plan{limit: limit}
	tracker := replay(found.events, spans, r.until, r.cut, p)
	p.addRanges(found.ranges, spans, r.tracksFrom())
	p.addGaps(r.targets, w.Start())
	r.gather(p)
	r.noteProgress(tracker, w.Start())
	return nil
}

// tracksFrom returns the time after which a range that ends goes on a track.
func (r *reading) tracksFrom() int64 {
	if r.isSnapshot() {
		return r.snapshots.last()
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
	for _, s := range r.targets {
		s.Done = r.until
		if r.cut {
			s.CutAt = r.until
		}
		if !r.isSnapshot() {
			r.progress.Put(s.ids(), progress{s.Done, s.CutAt})
		}
		if began, isWaiting := tracker.Waiting(s.Goroutine); isWaiting && s.end == never {
			r.waiting[s.Goroutine] = seenWait{began, r.until}
		}
	}
	if r.isSnapshot() {
		r.snapshots.add(period{windowStart, r.until})
	}
}

func (r *reading) outcome() outcome {
	left := outcome{open: map[trace.TraceID]bool{}, dueAt: never}
	for _, s := range r.spans {
		if _, isWanted := r.traces[s.Trace]; isWanted && s.end == never {
			left.open[s.Trace] = true
			left.dueAt = min(left.dueAt, r.dueAt(s))
		}
	}
	return left
}
