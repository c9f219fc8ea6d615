package goruntime

import (
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
)

// Only a span's end shows whether it was handed over, and so whose its goroutine's time was. What is exported
// cannot be taken back, so the findings in an open span are held in its bookmark. Meanwhile snapshots and the file
// for a crash get provisional markers. Only a hang, which may never end, has them recorded at once.

// maxProvisional bounds the markers that each reading makes anew for the file. That has room for about as many.
const maxProvisional = 10_000

// holdOpenTargets gives each its bookmark, and then makes their provisional markers. It uses up the tracker.
func (r *reading) holdOpenTargets(tracker *inside.Tracker) {
	var open, followed []*span
	for _, s := range r.targets {
		if s.end != never {
			continue
		}
		if r.cut {
			s.CutAt = r.until
		}
		s.DropOwnWork()
		open = append(open, s)
		if r.followed[s.Trace] {
			followed = append(followed, s)
		}
	}
	r.reportOmission(trim(followed, r.maxIntervals))
	for _, s := range open {
		r.noteBookmark(tracker, s)
	}

	r.plan = &plan{limit: math.MaxInt}
	switch {
	case r.isSnapshot():
		r.reportOmission(trim(open, r.maxIntervals))
		tracker.Finish(r.until, true)
		r.gather(r.plan, r.encodeForSnapshot)
	case !r.cut:
		leftOut := trim(open, maxProvisional)
		tracker.Finish(r.until, true)
		r.setProvisional(r.plan, int(leftOut.Count))
	}
}

// setProvisional gives the file a plan's markers, and keeps the holders of their locks while the ring has those.
func (r *reading) setProvisional(p *plan, leftOut int) {
	p.trim()
	placements := slices.Concat(p.notes, p.placements)
	markers := r.finishAll(placements)
	r.noteHolders(markers, placements)
	r.host.SetProvisional(markers, leftOut)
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
