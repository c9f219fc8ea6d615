// Package replay turns the records of a recording back into spans and markers: each
// once, with those that never ended closed at the last time known. The command's reader
// and whoever sends what a process left both build on it.
package replay

import (
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A Run is one process's records, indexed.
type Run struct {
	*ring.Run
	Dictionary *record.Dictionary
	// Last is the last time at which the process is known to have run.
	Last int64
	// Partial counts the records that lack a fragment.
	Partial ring.Counts
	// Packed are the markers that were yet to enter the ring. It may have some of them.
	Packed []ring.Record
	// Death is nil unless the process left the report of a crash.
	Death *Death

	reportDamage func(message string)
	// openSpans and openMarkers are those that never ended, once each.
	openSpans, openMarkers []Item
	// openTraces have such a span or marker.
	openTraces map[trace.TraceID]bool
	// copied has the places of the records that flight mode wrote again, and keptTraces their traces.
	copied     map[record.Place]bool
	keptTraces map[trace.TraceID]keep.Reason
	// sightings has the latest of each goroutine that was seen.
	sightings map[int64]sighting
	outcomes  Outcomes
	// provisional has the notes that come with the recording's provisional markers, by span.
	provisional map[record.IDs]record.Explained
}

// Index indexes a run. reportDamage is told, then and later, of records that cannot be read.
func Index(scanned *ring.Run, reportDamage func(message string)) *Run {
	r := &Run{
		Run: scanned, Dictionary: record.NewDictionary(), reportDamage: reportDamage,
		openTraces: map[trace.TraceID]bool{}, copied: map[record.Place]bool{}, sightings: map[int64]sighting{},
		keptTraces: map[trace.TraceID]keep.Reason{}, outcomes: newOutcomes(),
		provisional: map[record.IDs]record.Explained{},
	}
	for _, payload := range r.Definitions {
		r.define(payload)
	}
	open := openItems{spans: map[record.IDs]Item{}, intervals: map[uint64]Item{}, finished: map[uint64]bool{}}
	for _, rec := range r.Open {
		if pack, isPack := record.AsPack(rec.Payload); isPack && r.Mapped {
			r.unpack(pack, rec)
		} else if !open.add(itemOf(rec)) {
			r.define(rec.Payload)
		}
	}
	r.Partial = r.Visit(func(rec ring.Record) { r.indexRecord(itemOf(rec), &open) })
	r.settleLast()

	r.openSpans, r.openMarkers = open.left()
	for _, items := range [][]Item{r.openSpans, r.openMarkers} {
		for _, item := range items {
			_, traceID, _ := record.Describe(item.Payload)
			r.openTraces[traceID] = true
		}
	}
	r.readCrash()
	return r
}

// unpack takes a pack, and the open record that has it.
func (r *Run) unpack(pack record.Pack, open ring.Record) {
	payloads, err := pack.Unpack()
	if err != nil {
		r.ReportUnreadable(pack, err)
	}
	for i, payload := range payloads {
		if e, ok := record.AsExplained(payload); ok {
			r.noteExplained(e)
		} else {
			r.Packed = append(r.Packed, open.Part(payload, record.PackAcks+i))
		}
	}
}

func (r *Run) indexRecord(item Item, open *openItems) {
	last, traceID, _ := record.Describe(item.Payload)
	r.Last = max(r.Last, last)
	if item.Kept {
		r.copied[item.Place] = true
		r.keptTraces[traceID] = item.Reason
	}
	if d, ok := record.AsDecision(item.Payload); ok {
		r.keptTraces[traceID] = d.Reason
		return
	}
	if e, ok := record.AsExplained(item.Payload); ok {
		r.noteExplained(e)
		return
	}
	if s, ok := record.AsSpan(item.Payload); ok {
		delete(open.spans, s.IDs())
		if s.EndedElsewhere() {
			r.outcomes.handedOver[s.IDs()] = true
		}
		return
	}
	switch m, ok := record.AsMarker(item.Payload); {
	case !ok:
		r.define(item.Payload)
	case m.Kind() == record.KindBegin && m.Time() > r.Status.Horizon:
		// An earlier one that is not in the open region has ended, though its
		// finish may be overwritten.
		open.add(item)
	case m.Kind() == record.KindFinish:
		open.finished[m.ID()] = true
	}
}

// openItems finds what never ended. A record enters the ring before it leaves the open
// region, and one that is being rewritten is there twice.
type openItems struct {
	inOrder   []Item
	spans     map[record.IDs]Item
	intervals map[uint64]Item
	finished  map[uint64]bool
}

// add reports whether the item is a span or the begin of an interval.
func (o *openItems) add(item Item) bool {
	item.Unfinished = true
	if s, ok := record.AsSpan(item.Payload); ok {
		addOnce(o, o.spans, s.IDs(), item)
		return true
	}
	m, ok := record.AsMarker(item.Payload)
	if ok && m.Kind() >= record.KindBegin {
		addOnce(o, o.intervals, m.ID(), item)
		return true
	}
	return false
}

// addOnce keeps the first of several copies, with the acknowledgements of all.
func addOnce[K comparable](o *openItems, known map[K]Item, key K, item Item) {
	first, isKnown := known[key]
	if !isKnown {
		first = item
		o.inOrder = append(o.inOrder, item)
	}
	first.Acks |= item.Acks
	known[key] = first
}

// left returns those that the ring has no end for.
func (o *openItems) left() (spans, intervals []Item) {
	for _, item := range o.inOrder {
		s, isSpan := record.AsSpan(item.Payload)
		if !isSpan {
			if id := record.Marker(item.Payload).ID(); !o.finished[id] {
				intervals = append(intervals, o.intervals[id])
			}
		} else if span, isOpen := o.spans[s.IDs()]; isOpen {
			spans = append(spans, span)
		}
	}
	return spans, intervals
}

// heartbeat is more than the time between two updates of a mapped file's status.
const heartbeat = 2e9

// settleLast chooses between the status's time and the records'. The program
// can give a record any time, so one far past the status's does not count.
func (r *Run) settleLast() {
	for _, rec := range r.Open {
		last, _, _ := record.Describe(rec.Payload)
		r.Last = max(r.Last, last)
	}
	if t := r.Status.Time; t != 0 && (r.Last < t || r.Last > t+heartbeat) {
		r.Last = t
	}
}

func (r *Run) define(payload []byte) {
	add := r.Dictionary.Add
	if record.KindOf(payload) == record.KindStacks {
		add = r.noteStacks
	}
	if err := add(payload); err != nil {
		r.ReportUnreadable(payload, err)
	}
}

// ReportUnreadable reports a record as damaged.
func (r *Run) ReportUnreadable(payload []byte, err error) {
	r.reportDamage(fmt.Sprintf("a record (%v) cannot be read: %v", record.KindOf(payload), err))
}
