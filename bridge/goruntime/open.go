package goruntime

import (
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// Only a span's end shows whether it was handed over, and so whose its goroutine's time was. What is exported
// cannot be taken back, so that goroutine's findings in an open span are held in its bookmark, and so are all
// sums. Meanwhile snapshots and the file for a crash get provisional markers. Only a hang, which may never end,
// has them recorded at once.

// maxProvisional bounds the markers that each reading makes anew for the file. That has room for about as many.
const maxProvisional = 10_000

// holdOpenTargets gives each its bookmark, and returns them.
func (r *reading) holdOpenTargets(tracker *inside.Tracker) (open []*span) {
	var followed []*span
	isFollowed := r.followedGoroutines()
	for _, s := range r.targets {
		if s.end != never {
			continue
		}
		if r.cut {
			s.CutAt = r.until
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
	return open
}

// makeProvisional finds the markers that some open spans would have now, and with those the holders of their
// locks, which the ring may have lost by their ends. It uses up the tracker.
func (r *reading) makeProvisional(tracker *inside.Tracker, open []*span) {
	var leftOut inside.Omission
	if r.isSnapshot() {
		r.reportOmission(trim(open, r.maxIntervals))
	} else {
		leftOut = trim(open, maxProvisional)
	}
	r.plan = &plan{limit: math.MaxInt}
	tracker.Guess(r.until)
	if !r.isSnapshot() && !r.host.HasFile() {
		r.gather(r.plan, func(markers []snapshothook.Marker) int { return len(markers) })
		return
	}
	r.gather(r.plan, func(markers []snapshothook.Marker) int { return r.encodeProvisional(markers, nil) })
	r.encodeProvisional(nil, r.notesOn(open, true))
	if !r.isSnapshot() {
		r.replaceInFile(int(leftOut.Count))
	}
}

func (r *reading) encodeProvisional(markers []snapshothook.Marker, notes []record.Explained) (taken int) {
	records, taken := r.host.EncodeProvisional(markers, notes)
	r.provisional = append(r.provisional, records...)
	return taken
}

// replaceInFile follows the reading's other writes, so that a crash finds the earlier markers or the later.
func (r *reading) replaceInFile(leftOut int) {
	r.writes = append(r.writes, func() { r.host.SetProvisional(r.provisional, leftOut) })
}

// voidProvisional notes the targets that may have had provisional markers, and now get others.
func (r *reading) voidProvisional() {
	keepsThem := func(s *span) bool { return s.end == never && !r.cut || s.end != never && !s.wasRead }
	notes := r.notesOn(slices.DeleteFunc(slices.Clone(r.targets), keepsThem), false)
	r.writes = append(r.writes, func() { r.host.NoteExplained(notes) })
}

func (r *reading) notesOn(spans []*span, isProvisional bool) []record.Explained {
	notes := make([]record.Explained, len(spans))
	for i, s := range spans {
		notes[i] = record.Explained{Time: r.until, Span: s.ids(), IsOpen: s.end == never, IsProvisional: isProvisional}
		if outer := s.Outer(); outer != nil {
			notes[i].Around = record.IDs{Trace: outer.Trace, Span: outer.ID}
		}
	}
	return notes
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
