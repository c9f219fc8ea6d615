package goruntime

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// This file chooses the spans that get markers in a reading.

func (r *reading) noteChosenSpans() {
	since := r.since
	for ids, b := range r.bookmarks {
		if r.takes(ids.Trace) { // What is held for a span is due whenever that has ended.
			since = min(since, b.at)
		}
	}
	r.host.VisitSpans(since, func(s record.Span) {
		if r.isChosen(s) {
			r.note(s)
		}
	})
}

func (r *reading) takes(traceID trace.TraceID) bool {
	_, isWanted := r.traces[traceID]
	return isWanted || r.isSnapshot() || r.entangled[traceID]
}

func (r *reading) isChosen(s record.Span) bool {
	if !r.takes(s.IDs().Trace) {
		return false
	}
	if r.isStopped() || r.isSnapshot() && s.End() != 0 && s.End() <= r.since {
		return r.bookmarks[s.IDs()] != nil
	}
	return true
}

// chooseTargets takes all spans that have something new, if any has ended or is due.
func (r *reading) chooseTargets() {
	r.noteChosenSpans()
	earliest, isAnyDue := r.recallAll()
	if !isAnyDue {
		return
	}
	// A span is explained together with all that ended in it meanwhile.
	for !r.isSnapshot() && (r.addEntangled() || earliest < r.since) {
		r.since = min(r.since, earliest)
		r.noteChosenSpans()
		earliest, _ = r.recallAll()
	}
	for _, s := range r.spans {
		if s.hasNews() {
			r.addTarget(s)
		}
	}
}

// recallAll gives the spans what is remembered of them. It returns the earliest time that one with news lacks.
func (r *reading) recallAll() (earliest int64, isAnyDue bool) {
	earliest, isAnyDue = never, r.cut || r.isSnapshot()
	for _, s := range r.spans {
		r.recall(s)
		if s.hasNews() {
			earliest = min(earliest, s.unexplainedFrom())
			isAnyDue = isAnyDue || s.end != never || r.isDue(s)
		}
	}
	return earliest, isAnyDue
}

func (r *reading) isDue(open *span) bool {
	return !r.isStopped() && (r.isUrgent || r.dueAt(open) <= r.until)
}

func (r *reading) addTarget(s *span) {
	s.isTarget, s.isKept = true, r.host.IsKept(s.Trace)
	r.targets = append(r.targets, s)
	if s.resumed != nil {
		r.from = min(r.from, s.resumed.from)
	} else {
		r.from = min(r.from, s.start-clockSlack)
	}
}
