package export

import (
	"encoding/binary"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/markerspan"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// markers takes marker records to the mapper or, unmapped, to the encoder.
//
// The writer of a begin repeats it whole in its finish. So only an interval
// that is still open at the end of a pass goes on as a start and an end.
type markers struct {
	sender  *sender
	stream  *mapper.Stream
	encoder markerspan.Encoder
	decoded marker.Marker
	// now and status are those at the start of the pass.
	now    time.Time
	status ring.Status

	// begins are this pass's. A begin can be read a pass later than its finish.
	begins                   []record.Marker
	finished, finishedBefore map[uint64]bool
	// started has the intervals whose start was passed on.
	started map[uint64]*started
	// unended counts those that were exported without their finish.
	unended ring.Counter
	// open has the spans that had not ended when the pass began.
	open map[record.IDs]bool

	tickets tickets
}

// started is an interval whose start was passed on, and whose end was not.
type started struct {
	begin record.Marker
	// seen is the buffer's status when the interval was last known to be open,
	// and missed counts the searches since.
	seen   ring.Status
	missed int
	// exported says that the mapper stopped waiting, and gave it as unfinished,
	// and refused that the request with it failed.
	exported, refused bool
}

const (
	// maxOpen is how long the mapper waits for an end, or for an open span.
	maxOpen = 24 * time.Hour
	// Past maxHeldBytes, it decides the oldest markers early.
	maxHeldBytes = 32 << 20
)

func (m *markers) init(c Config, s *sender) {
	m.sender, m.tickets.held = s, map[int64]ticket{}
	m.finished, m.finishedBefore, m.started = map[uint64]bool{}, map[uint64]bool{}, map[uint64]*started{}
	m.open = map[record.IDs]bool{}
	if c.Unmapped {
		return
	}
	m.stream = mapper.NewStream(mapper.StreamOptions{
		Wait: max(c.Period, mapper.DefaultWait), MaxOpen: maxOpen, MaxBytes: maxHeldBytes,
		IsOpen: func(t trace.TraceID, s trace.SpanID) bool { return m.open[record.IDs{Trace: t, Span: s}] },
	}, m.addMade)
}

func (m *markers) beginPass(mode mode) {
	m.now, m.status = time.Now(), m.sender.Buffer.Status()
	clear(m.open)
	if mode != due || len(m.started) > 0 || m.holds() {
		m.findOpen()
	}
}

func (m *markers) holds() bool {
	return m.stream != nil && m.stream.Stats().Held.Markers > 0
}

func (m *markers) findOpen() {
	status := m.sender.Buffer.Status()
	for _, s := range m.started {
		s.missed++
	}
	m.sender.Buffer.VisitOpen(func(payload []byte) {
		if s, ok := record.AsSpan(payload); ok {
			m.open[s.IDs()] = true
		} else if begin, ok := record.AsMarker(payload); ok && m.started[begin.ID()] != nil {
			s := m.started[begin.ID()]
			s.seen, s.missed = status, 0
		}
	})
}

// endLost ends the intervals whose finish was overwritten or dropped, at the
// last time that they were known to be open. One that is not open may only be
// hidden, though, so where that can be, it waits for as long as the mapper does.
func (m *markers) endLost(mode mode) {
	status := m.sender.Buffer.Status()
	for id, s := range m.started {
		gone := s.missed > 2 || mode == final && s.missed > 0
		visible := status.Hidden == s.seen.Hidden || status.Time-s.seen.Time > int64(maxOpen) ||
			len(m.started) > mapper.DefaultOpenIntervals
		if gone && visible && m.decode(s.begin, 0) {
			m.decoded.End = max(s.seen.Time, m.decoded.Start)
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

func (m *markers) add(r record.Marker, at ring.Position) {
	if r.Kind() == record.KindBegin {
		m.begins = append(m.begins, r)
		return
	}
	if !m.decode(r, record.PositionID(m.sender.Buffer.Run(), at.Sequence, at.Offset)) {
		return
	}
	if r.Kind() == record.KindFinish {
		m.finished[r.ID()] = true
		if m.started[r.ID()] != nil {
			m.passEnd(r.ID(), &at)
			return
		}
	}
	m.pass(ticket{position: at, hasRecord: true, counted: true})
}

// passEnd passes on the decoded marker as the end of a started interval.
func (m *markers) passEnd(id uint64, at *ring.Position) {
	s := m.started[id]
	delete(m.started, id)
	if s.exported {
		// Without its start, the end would become a second span.
		if at != nil && !s.refused {
			m.sender.positions = append(m.sender.positions, *at)
		}
		return
	}
	m.pair(marker.End)
	m.decoded.ID = record.SpanID(record.Mix(id))
	end := ticket{hasRecord: at != nil, counted: at != nil && m.stream == nil}
	if at != nil {
		end.position = *at
	}
	m.pass(end)
}

// noteExported is for a span of the mapper's that has joined the request.
func (m *markers) noteExported(id trace.SpanID) {
	if s := m.started[binary.BigEndian.Uint64(id[:])]; s != nil {
		s.exported = true
		m.sender.unfinished = append(m.sender.unfinished, s)
	}
}

// passBegins comes before the first span, whose events they may claim.
func (m *markers) passBegins() {
	for _, r := range m.begins {
		if !m.finished[r.ID()] && !m.finishedBefore[r.ID()] && m.decode(r, 0) {
			m.started[r.ID()] = &started{begin: slices.Clone(r), seen: m.status}
			m.pair(marker.Start)
			m.pass(ticket{counted: m.stream != nil})
		}
	}
	clear(m.begins)
	m.begins = m.begins[:0]
}

func (m *markers) decode(r record.Marker, id uint64) bool {
	err := m.sender.Dictionary.Decode(r, id, &m.decoded)
	if err != nil {
		m.sender.failed.Add(ring.Counts{Markers: 1})
		m.sender.handle(err)
	}
	return err == nil
}

// pair makes the decoded interval one half of a pair that only its id can match.
func (m *markers) pair(half marker.Phase) {
	m.decoded.Phase, m.decoded.Key = half, m.decoded.ID.String()
}

// pass hands on the decoded marker.
func (m *markers) pass(t ticket) {
	m.tickets.issue(t)
	if m.stream != nil {
		m.stream.Add(&m.decoded, m.now)
	} else {
		m.addMade(m.encoder.Encode(&m.decoded))
	}
}

func (m *markers) endPass(mode mode) {
	m.passBegins()
	m.endLost(mode)
	switch {
	case m.stream == nil:
	case mode == due:
		m.stream.Flush(m.now)
	case mode == complete:
		m.findOpen()
		m.stream.FlushComplete()
	default:
		m.stream.Observe(m.sender.Dictionary.Process(), clock.Now().Unix())
		m.stream.Close()
	}
	m.finished, m.finishedBefore = m.finishedBefore, m.finished
	clear(m.finished)
	m.sender.Dictionary.Age()
}
