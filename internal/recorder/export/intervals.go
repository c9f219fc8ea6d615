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

// An interval enters the ring when it ends, whole, as a finish. Only one that is open at a drain
// goes on as a start and an end. This file follows those. A drain finds them in the open region,
// and those of kept traces among the keeper's copies.

// A startedInterval is one that was found open, and whose end has not been passed on.
type startedInterval struct {
	begin  record.Marker
	reason keep.Reason
	// copies has the position of the begin in the ring, if it is known to be there.
	copies []ring.Position
	// isPassed says that the start has been passed on.
	isPassed bool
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

// noteOpenRecord is given each record that is open at a drain. A finish is waiting for room in the ring.
func (m *markers) noteOpenRecord(payload []byte) {
	if begin, ok := record.AsMarker(payload); ok && begin.Kind() >= record.KindBegin && begin.Sampled() {
		m.noteBegin(begin, keep.NotKept, nil)
	}
}

// noteBegin takes an interval that is open, or was when the keeper copied it.
func (m *markers) noteBegin(begin record.Marker, reason keep.Reason, copies []ring.Position) {
	id := begin.ID()
	if m.started[id] != nil || m.finished[id] || m.finishedBefore[id] {
		return
	}
	started := &startedInterval{begin: slices.Clone(begin), reason: reason, copies: copies}
	started.noteOpen(m.passStart)
	m.started[id] = started
	m.begins = append(m.begins, id)
}

// noteFinish reports whether a finish ends an interval whose start was passed on. It has then
// been passed on itself.
func (m *markers) noteFinish(finish record.Marker, at *ring.Position, reason keep.Reason) bool {
	id := finish.ID()
	if reason != keep.NotKept {
		m.finished[id] = true
	}
	started := m.started[id]
	switch {
	case started == nil:
		return false
	case !started.isPassed:
		delete(m.started, id)
		return false
	case m.decode(finish, id):
		m.passEnd(id, at)
	}
	return true
}

// passBegins comes before the first span, whose events the intervals may claim.
func (m *markers) passBegins() {
	for _, id := range m.begins {
		started := m.started[id]
		if started == nil {
			continue
		}
		m.shortcut.handOver(started.begin.Parent())
		if !m.decode(started.begin, 0) {
			delete(m.started, id)
			continue
		}
		started.isPassed = true
		m.pair(marker.Start)
		record.MarkKept(&m.decoded, started.reason)
		m.pass(ticket{counted: m.stream != nil})
	}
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
	started.unfinished = &unfinishedInterval{id: id, records: started.copies}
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
		if isGone && (!mayBeForgotten || !mayWait) && m.decode(s.begin, 0) {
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
