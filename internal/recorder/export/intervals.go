package export

import (
	"encoding/binary"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// The writer of a begin repeats it whole in its finish. So only an interval that is still
// open at the end of a drain goes on as a start and an end. This file follows those.

// A begin is the record that opens an interval.
type begin struct {
	record   record.Marker
	position ring.Position
	reason   keep.Reason
}

// A startedInterval is one whose start was passed on, and whose end was not.
type startedInterval struct {
	begin
	// seenAt is the last Unix time at which the interval was known to be open, and
	// forgottenThen how many open records the buffer had forgotten by then.
	seenAt        int64
	forgottenThen uint64
	// missed counts the searches since, which did not find it open.
	missed int
	// unfinished is nil until the mapper stops waiting for the end.
	unfinished *unfinishedInterval
}

func (s *startedInterval) noteOpen(at moment) {
	s.seenAt, s.forgottenThen, s.missed = at.unixNano, at.forgotten, 0
}

// A moment is a time, and how many open records the buffer had forgotten by then.
type moment struct {
	unixNano  int64
	forgotten uint64
}

func (m *markers) moment() moment { return moment{clock.Now().Unix(), m.config.Buffer.Forgotten()} }

// An unfinishedInterval has been exported without its end. Its span stands for its
// begin and its finish, which may be read before or after that span is acknowledged.
type unfinishedInterval struct {
	id uint64

	mu             sync.Mutex
	records        []ring.Position
	isAcknowledged bool
}

// noteAcknowledged returns the records to acknowledge with the span.
func (u *unfinishedInterval) noteAcknowledged() []ring.Position {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.isAcknowledged = true
	return u.records
}

// noteFinish reports whether the caller is to acknowledge the finish.
func (u *unfinishedInterval) noteFinish(at ring.Position) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.isAcknowledged {
		u.records = append(u.records, at)
	}
	return u.isAcknowledged
}

// recentBegins is how far back a finish looks for its begin. Most are the last, since
// intervals nest, but a P runs other goroutines in between.
const recentBegins = 8

// noteFinish reports whether a finish ends a started interval, and so has been passed on.
func (m *markers) noteFinish(finish record.Marker, at *ring.Position) bool {
	id := finish.ID()
	for i := len(m.begins) - 1; i >= max(len(m.begins)-recentBegins, 0); i-- {
		if m.begins[i].record.ID() == id {
			for ; i+1 < len(m.begins); i++ { // Most are the last, for which slices.Delete is slow.
				m.begins[i] = m.begins[i+1]
			}
			m.begins = m.begins[:i]
			return false
		}
	}
	m.finished[id] = true
	if m.started[id] == nil {
		return false
	}
	if m.decode(finish, id) {
		m.passEnd(id, at)
	}
	return true
}

// passBegins comes before the first span, whose events the intervals may claim.
func (m *markers) passBegins() {
	for _, b := range m.begins {
		id := b.record.ID()
		if m.finished[id] || m.finishedBefore[id] || m.started[id] != nil {
			continue
		}
		m.shortcut.handOver(b.record.Parent())
		if !m.decode(b.record, 0) {
			continue
		}
		started := &startedInterval{begin: begin{slices.Clone(b.record), b.position, b.reason}}
		started.noteOpen(m.passStart)
		m.started[id] = started
		m.pair(marker.Start)
		record.MarkKept(&m.decoded, b.reason)
		m.pass(ticket{counted: m.stream != nil})
	}
	clear(m.begins[:cap(m.begins)])
	m.begins = m.begins[:0]
}

// passEnd passes on the decoded marker as the end of a started interval. finish is nil
// if its record is lost.
func (m *markers) passEnd(id uint64, finish *ring.Position) {
	started := m.started[id]
	delete(m.started, id)
	if started.unfinished != nil {
		// Without its start, the end would become a second span.
		if finish != nil && started.unfinished.noteFinish(*finish) {
			m.config.Buffer.Acknowledge(m.destination.index, []ring.Position{*finish}, ring.Counts{})
		}
		return
	}
	m.pair(marker.End)
	record.MarkKept(&m.decoded, started.reason)
	m.decoded.ID = record.SpanID(record.Mix(id))
	var end ticket
	if finish != nil {
		end = ticket{position: *finish, hasRecord: true, counted: m.stream == nil}
	}
	m.pass(end)
}

// pair makes the decoded interval one half of a pair that only its id can match.
func (m *markers) pair(half marker.Phase) {
	m.decoded.Phase, m.decoded.Key = half, m.decoded.ID.String()
}

// noteExported is told of each span of the mapper's. It returns nil unless the span is
// that of a started interval.
func (m *markers) noteExported(spanID trace.SpanID) *unfinishedInterval {
	id := binary.BigEndian.Uint64(spanID[:])
	started := m.started[id]
	if started == nil {
		return nil
	}
	started.unfinished = &unfinishedInterval{id: id, records: []ring.Position{started.position}}
	return started.unfinished
}

// endLost ends the intervals whose finish was overwritten or dropped, at the last time
// that they were known to be open. One that is not found may only be forgotten, though, so
// where that can be, it waits for as long as the mapper does.
func (m *markers) endLost(mode mode) {
	now := m.moment()
	for id, s := range m.started {
		isGone := s.missed > 2 || mode == final && s.missed > 0
		mayBeForgotten := now.forgotten != s.forgottenThen
		mayWait := now.unixNano-s.seenAt <= int64(maxOpen) && len(m.started) <= mapper.DefaultOpenIntervals
		if isGone && (!mayBeForgotten || !mayWait) && m.decode(s.record, 0) {
			m.decoded.End = max(s.seenAt, m.decoded.Start)
			m.decoded.Fields = append(m.decoded.Fields, attribute.Bool(marker.KeyIncomplete, true))
			m.passEnd(id, nil)
		} else if mode != final {
			continue
		}
		if m.stream != nil {
			m.unended.Add(ring.Counts{Markers: 1})
		}
	}
}
