package goruntime

import (
	"math"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// Only a span's end shows whether it was handed over, and so whose its goroutine's time was. What is exported
// cannot be taken back, so that goroutine's findings in an open span are held in its bookmark, and so are all
// sums. Meanwhile snapshots and the file for a crash get provisional markers. Only a hang, which may never end,
// has them recorded at once.

// maxProvisional bounds the markers that each reading makes anew for the file. That has room for about as many.
const maxProvisional = 10_000

// holdOpenTargets gives each its bookmark. It returns them, and those of them that routine readings go on with.
func (r *reading) holdOpenTargets(tracker *inside.Tracker) (open, followed []*span) {
	isFollowed := r.followedGoroutines()
	for _, s := range r.targets {
		if s.end != never {
			continue
		}
		if r.cut {
			s.CutAt = r.until
		}
		if r.isSnapshot() { // The file's provisional markers are replaced at each reading, but a snapshot stays.
			s.MarkShown()
		}
		s.DropOwnWork()
		open = append(open, s)
		if r.isRoutine() || r.followed[s.Trace] || isFollowed[s.Goroutine] {
			followed = append(followed, s)
		}
	}
	r.reportOmission(trim(followed, r.maxIntervals))
	for _, s := range open {
		r.noteBookmark(tracker, s)
	}
	return open, followed
}

// makeProvisional finds the markers that some open spans would have now, and with those the holders of their
// locks, which the ring may have lost by their ends. It uses up the tracker.
func (r *reading) makeProvisional(tracker *inside.Tracker, open, followed []*span) {
	var leftOut inside.Omission
	if r.isSnapshot() {
		r.reportOmission(trim(open, r.maxIntervals))
	} else {
		leftOut = trim(open, maxProvisional)
	}
	r.plan = &plan{limit: math.MaxInt}
	tracker.Guess(r.until)
	if isForFile := r.isRoutine() && r.host.HasFile(); !isForFile && !r.isSnapshot() {
		r.noteHolders(r.plan.placements)
		return
	}
	r.encodeProvisional(nil, r.explainedProvisionally(open)) // They come first, since a marker can be wrong without.
	r.gather(r.plan, func(markers []snapshothook.Marker) int { return r.encodeProvisional(markers, nil) })
	r.replaceInFile(followed, int(leftOut.Count))
}

func (r *reading) encodeProvisional(markers []snapshothook.Marker, explained []record.Explained) (taken int) {
	records, taken := r.host.EncodeProvisional(markers, explained)
	r.provisional = append(r.provisional, records...)
	return taken
}

// replaceInFile gives the file the provisional records of some spans' traces. That follows the reading's
// other writes, so that a crash finds the earlier markers or the later.
func (r *reading) replaceInFile(spans []*span, leftOut int) {
	if !r.host.HasFile() {
		return
	}
	traces := map[trace.TraceID]bool{}
	for _, s := range spans {
		traces[s.Trace] = true
	}
	records := slices.DeleteFunc(slices.Clone(r.provisional), func(p ring.Pending) bool {
		_, traceID, _ := record.Describe(p.Payload)
		return !traces[traceID]
	})
	r.writes = append(r.writes, func() { r.host.SetProvisional(r.until, records, leftOut) })
}

// trim leaves some spans so many findings together. Those of kept traces have the first claim.
func trim(spans []*span, room int) (leftOut inside.Omission) {
	for _, isKept := range []bool{true, false} {
		claimants := slices.DeleteFunc(slices.Clone(spans), func(s *span) bool { return s.isKept != isKept })
		// Each gets an equal share, and leaves what it does not need to those that have more.
		slices.SortFunc(claimants, func(a, b *span) int { return a.Found() - b.Found() })
		for i, s := range claimants {
			leftOut.Merge(s.Trim(room / (len(claimants) - i)))
			room -= s.Found()
		}
	}
	return leftOut
}
