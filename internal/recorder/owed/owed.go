// Package owed finds what a recording still owes a destination, as spans that are ready
// to send. A service's next run and the Collector's recording receiver both use it, so
// either can go on where the other stopped.
package owed

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// Options say what is owed, and what is done to it.
type Options struct {
	// Destination is the one whose acknowledgements count.
	Destination int
	Mapping     mapper.FileOptions
	// Process, if set, is given each span that is no marker, without what is to be hidden.
	// It returns the span to send. If that is nil, the span stays owed.
	Process func(record.Span, wire.Origin) record.Span
	// Redact, if set, edits each span, scope and resource.
	Redact wire.Editor
	// Withhold leaves of each span only names, ids, times and flags.
	Withhold bool
}

// A Span is one to send. It is valid during the call that it is handed to.
type Span struct {
	wire.Origin
	// Message is an OTLP Span, and EventScopes are as in [mapper.Encoded].
	Message     []byte
	EventScopes []string
	// Recorded is nil for a span that markers made.
	Recorded record.Span
	// Records are to be acknowledged with the span. Counts counts them.
	Records []ring.Position
	Counts  ring.Counts
}

// A Result is what else came of a run.
type Result struct {
	Mapping mapper.Stats
	// Dropped are the records that no span stands for, because a rule dropped them or
	// they cannot be read.
	Dropped []ring.Position
}

// Map gives emit what a run owes. Of a snapshot, that is all. Markers are mapped as the
// process maps them, so they join what it had sent. The first error ends the mapping.
func Map(run *replay.Run, opt Options, emit func(*Span) error) (Result, error) {
	m := &mapping{run: run, opt: opt, emit: emit, markers: map[int64]ring.Position{}, hider: newHider(opt)}
	opt.Mapping.AsStream = true
	m.file = mapper.NewFile(opt.Mapping, m.sendMade)

	run.VisitMarkers(m.addMarker)
	m.file.EndMarkers()
	m.file.Origins().ResourceOf(run.Dictionary.Process()).Observe(run.Last)
	run.VisitSpans(m.sendRecorded)
	if m.err == nil {
		m.err = m.file.Finish()
	}
	return Result{m.file.Stats(), slices.AppendSeq(m.unreadable, maps.Values(m.markers))}, m.err
}

// A mapping is one call of [Map].
type mapping struct {
	run  *replay.Run
	opt  Options
	emit func(*Span) error
	// err is the first error. Nothing is emitted after it.
	err error

	file  *mapper.File
	hider *hider
	// markers has the owed markers that the file holds, by its numbers for them.
	markers    map[int64]ring.Position
	unreadable []ring.Position

	// These keep their memory from one record to the next.
	decoded marker.Marker
	span    Span
}

func (m *mapping) isOwed(item *replay.Item) bool {
	return !m.run.Mapped || !item.Acks.Has(m.opt.Destination) && m.run.IsForBackend(item)
}

// noteReason has an item that was not sampled go out as a kept one. A snapshot is sent
// whole, for no reason of the recorder's.
func (m *mapping) noteReason(item *replay.Item) {
	if m.run.Mapped {
		item.Reason = m.run.ReasonToSend(item)
	}
}

// addMarker also adds the intervals that the destination has, since they can be the
// parents of what it lacks.
func (m *mapping) addMarker(item *replay.Item) {
	isOwed := m.isOwed(item)
	mayBeParent := item.Acks.Has(m.opt.Destination) && record.KindOf(item.Payload) != record.KindInstant
	if m.err != nil || !isOwed && !mayBeParent {
		return
	}
	m.noteReason(item)
	if !m.run.Marker(item, &m.decoded) {
		m.unreadable = append(m.unreadable, item.Position)
		return
	}
	m.err = m.file.Add(&mapper.Input{Marker: &m.decoded, Delivered: !isOwed})
	if isOwed {
		m.markers[m.file.LastNumber()] = item.Position
	}
}

func (m *mapping) sendRecorded(item *replay.Item) {
	if m.err != nil || !m.isOwed(item) {
		return
	}
	m.noteReason(item)
	recorded, origin := m.run.Span(item)
	if _, err := wire.DecodeSpan(recorded.Message()); err != nil {
		m.run.ReportUnreadable(item.Payload, err)
		m.unreadable = append(m.unreadable, item.Position)
		return
	}
	if m.opt.Process != nil {
		if recorded = m.opt.Process(m.hider.hideRecorded(recorded, origin)); recorded == nil {
			return
		}
	}

	s := m.beginSpan(origin, recorded.Message())
	s.Recorded = recorded
	s.Records = append(s.Records, item.Position)
	s.Counts.Spans = 1
	ids := recorded.IDs()
	m.err = m.send(cmp.Or(m.file.Pass(ids.Trace, ids.Span), new(mapper.Encoded)))
}

func (m *mapping) sendMade(made *mapper.Span) error {
	// One resource, encoded one way, makes one ResourceSpans.
	m.beginSpan(wire.Origin{Resource: m.run.Dictionary.Origin(0).Resource, Scope: made.Scope}, nil)
	return m.send(&made.Encoded)
}

func (m *mapping) beginSpan(origin wire.Origin, message []byte) *Span {
	s := &m.span
	*s = Span{Origin: origin, Message: append(s.Message[:0], message...), Records: s.Records[:0]}
	return s
}

// send adds markers to the span that was begun, and emits it.
func (m *mapping) send(markers *mapper.Encoded) error {
	s := &m.span
	s.Message = append(s.Message, markers.Fields...)
	s.EventScopes = markers.EventScopes
	for _, number := range markers.Markers {
		if position, isOwed := m.markers[number]; isOwed {
			delete(m.markers, number)
			s.Records = append(s.Records, position)
			s.Counts.Markers++
		}
	}
	m.hider.hide(s)
	return m.emit(s)
}
