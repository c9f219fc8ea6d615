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
	// spans has the targets, and the spans that bear on them.
	spans map[record.IDs]*span
	// targets are the spans that get markers.
	targets []*span
	// plan takes the tracker's markers.
	plan *plan
	// yieldsOpen says that open targets get their markers now. Otherwise those are held until their ends.
	yieldsOpen bool
	// repeated is nil unless this reading repeats an earlier one. It has the traces that lacked markers there,
	// and written the identities of those that they got.
	repeated map[trace.TraceID]lack
	written  map[uint64]bool

	harvest
}

func (s *source) newReading(chosen choice, until int64) *reading {
	return &reading{
		source: s, choice: chosen, spans: map[record.IDs]*span{}, from: until, until: until, settledUntil: until,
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
	r.gather(p)
	for _, each := range append(repeats, r) {
		each.noteShortfall(p)
	}
	if tracker != nil {
		r.noteProgress(tracker)
		r.useHeld(tracker)
	}
	r.left = r.outcome()
}

// explainTargets adds their markers to a plan. The tracker is nil unless the window was read.
func (r *reading) explainTargets(p *plan) (*inside.Tracker, error) {
	w, err := r.begin()
	if w == nil {
		return nil, err
	}
	return r.find(w, p)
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
		r.from = min(r.from, r.snapshots.last()) // The tracks get all pauses.
	}
	return w, err
}

// find adds to a plan what a window has on the targets.
func (r *reading) find(w *window.Window, p *plan) (*inside.Tracker, error) {
	r.windowStart = w.Start()
	r.from = max(r.from, r.windowStart)
	found, err := r.scan(w)
	if err != nil {
		return nil, err
	}
	spans := r.link()
	r.plan = p
	tracker := replay(found.events, spans, func(m *marker.Marker, s *span) { r.plan.addMarker(m, s) })
	r.yieldsOpen = r.yieldsOpen || r.cut || r.foundInOpenSpans() > min(maxHeld, p.limit/2)
	if r.yieldsOpen {
		tracker.Finish(r.until, r.cut)
	}
	p.addRanges(found.ranges, spans, r.tracksFrom())
	p.addGaps(r.targets, r.windowStart)
	return tracker, nil
}

// maxHeld bounds the waits and stacks that are held for open spans.
const maxHeld = 10_000

func (r *reading) foundInOpenSpans() (count int) {
	for _, s := range r.targets {
		count += s.Found()
	}
	return count
}

// tracksFrom returns the time after which a range that ends goes on a track.
func (r *reading) tracksFrom() int64 {
	if r.isSnapshot() {
		return r.snapshots.last()
	}
	return math.MaxInt64
}
