package goruntime

import (
	"math"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A reading explains the spans of one choice, up to one time.
type reading struct {
	*source
	choice
	// from and until are the Unix times between which events matter.
	from, until int64
	// windowStart is the Unix time at which the window began, once that has been read.
	windowStart int64
	// settledUntil is the start of the earliest pause or assist that has not ended, or else until.
	settledUntil int64
	// entangled has the traces that are explained along with the chosen ones.
	entangled map[trace.TraceID]bool
	// spans has the targets, and the spans that bear on them.
	spans map[record.IDs]*span
	// targets are the spans that get markers.
	targets []*span
	// plan takes the tracker's markers.
	plan *plan
	// repeated is nil unless this reading repeats an earlier one. It has the traces that lacked markers there,
	// and written the identities of those that they got.
	repeated map[trace.TraceID]lack
	written  map[uint64]bool

	harvest
}

func (s *source) newReading(chosen choice, until int64) *reading {
	return &reading{
		source: s, choice: chosen, from: until, until: until, settledUntil: until,
		spans: map[record.IDs]*span{}, entangled: map[trace.TraceID]bool{},
	}
}

// run fills the harvest.
func (r *reading) run() {
	r.keepRememberedHolders()
	p := &plan{limit: r.maxIntervals}
	tracker, err := r.explainTargets(p)
	r.report(err)
	repeats, err := r.repeatForShortfalls(p)
	r.report(err)
	r.gather(p, r.encode)
	for _, each := range append(repeats, r) {
		each.noteShortfall(p)
	}
	openTraces := r.openTraces()
	if r.isRoutine() {
		r.followed = openTraces
	}
	if tracker != nil {
		r.rememberOutlines(p.placements)
		r.voidProvisional()
		open, followed := r.holdOpenTargets(tracker)
		r.makeProvisional(tracker, open, followed)
		r.noteProgress()
	} else if r.isRoutine() && len(r.followed) == 0 { // A hang may have seen the last of them end.
		r.replaceInFile(nil, 0)
	}
	r.dropBookmarks(r.until, r.maxIntervals)
	r.left = outcome{at: r.until, open: openTraces, dueAt: r.nextDue(openTraces)}
}

// explainTargets adds their markers to a plan. The tracker is nil if there was nothing to explain.
func (r *reading) explainTargets(p *plan) (*inside.Tracker, error) {
	if r.isSnapshot() && !r.isStopped() {
		return r.explainWindow(p)
	}
	r.chooseTargets()
	if len(r.targets) == 0 {
		return nil, nil
	}
	if r.isStopped() { // The targets get what is held for them.
		r.windowStart = r.until
		return r.place(findings{}, p), nil
	}
	w, err := r.copier.Read(r.flight, r.from)
	if err != nil {
		return nil, err
	}
	return r.find(w, p)
}

func (r *reading) explainWindow(p *plan) (*inside.Tracker, error) {
	w, err := r.copier.Read(r.flight, 0)
	if err != nil {
		return nil, err
	}
	r.since = max(w.Start(), r.snapshots.last()) // The buffer may go back much further.
	r.chooseTargets()
	r.from = min(r.from, r.snapshots.last()) // The tracks get all pauses.
	return r.find(w, p)
}

// find adds to a plan what a window has on the targets.
func (r *reading) find(w *window.Window, p *plan) (*inside.Tracker, error) {
	r.windowStart = w.Start()
	r.from = max(r.from, r.windowStart)
	found, err := r.scan(w)
	if err != nil {
		return nil, err
	}
	return r.place(found, p), nil
}

// place adds to a plan the markers for some findings, and for what was held.
func (r *reading) place(found findings, p *plan) *inside.Tracker {
	for _, s := range r.targets {
		if s.resumed != nil {
			r.resume(s)
		}
	}
	spans := r.link()
	if r.repeated == nil {
		r.inheritFromLostSpans(spans)
	}
	r.plan = p
	tracker := replay(found, spans, r.addToPlan)
	for _, s := range r.targets {
		tracker.YieldBackgroundWaits(&s.Span)
	}
	r.foreseeHandOvers()
	if r.cut {
		tracker.Finish(r.until)
	}
	p.addRanges(found.ranges, spans, r.tracksFrom())
	p.addGaps(r.targets, r.windowStart)
	return tracker
}

func (r *reading) addToPlan(m *marker.Marker, under *span) {
	switch {
	case under == nil:
		r.plan.addToTrack(m, r.tracksFrom())
	case m.Phase == marker.Interval && m.Thread.ID != under.Goroutine && m.End <= under.readUntil:
		// The span has lost its bookmark, but this wait in the background was never in that.
	default:
		r.plan.addMarker(m, under)
	}
}

// tracksFrom returns the time after which a range that ends goes on a track.
func (r *reading) tracksFrom() int64 {
	if r.isSnapshot() {
		return r.snapshots.last()
	}
	return math.MaxInt64
}
