package export

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/markerspan"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// markers takes a destination's marker records to the mapper or, unmapped, to the encoder.
type markers struct {
	destination *destination
	config      *Config
	// stream is nil if markers go unmapped.
	stream   *mapper.Stream
	shortcut shortcut
	encoder  markerspan.Encoder
	tickets  tickets
	// resource is the recorder's, and origins has it with each scope, by the scope's number.
	resource string
	origins  []wire.Origin
	// wait is how long a marker is held for others that it may lie in.
	wait time.Duration

	// now and passStart both stand for the start of the pass.
	now       time.Time
	passStart moment
	// open has the spans that had not ended then.
	open map[record.IDs]bool

	// begins are the ids of the intervals that this drain has added to started.
	begins []uint64
	// finished and finishedBefore have the kept intervals that ended in this pass and in the
	// last. The copy of a begin can be read a pass later than that of its finish.
	finished, finishedBefore map[uint64]bool
	started                  map[uint64]*startedInterval
	// unended counts the intervals that were exported without their finish.
	unended ring.Counter

	// These keep their memory from one record to the next.
	decoded        marker.Marker
	recorded, made span
}

const (
	// maxOpen is how long the mapper waits for an end, or for an open span.
	maxOpen = 24 * time.Hour
	// Past maxHeldBytes, it decides the oldest markers early.
	maxHeldBytes = 32 << 20
)

func (m *markers) init(d *destination) {
	m.destination, m.config = d, &d.export.config
	m.resource, m.wait = m.config.Dictionary.Origin(0).Resource, max(m.config.Period, mapper.DefaultWait)
	m.tickets.held = map[int64]ticket{}
	m.open = map[record.IDs]bool{}
	m.finished, m.finishedBefore = map[uint64]bool{}, map[uint64]bool{}
	m.started = map[uint64]*startedInterval{}
	if m.config.Unmapped {
		return
	}
	m.shortcut.markers, m.shortcut.byParent = m, map[uint64]*brood{}
	m.shortcut.writer.dictionary, m.shortcut.writer.origins = m.config.Dictionary, mapper.NewOrigins()
	m.shortcut.writer.run = m.config.Buffer.Run()
	m.stream = mapper.NewStream(mapper.StreamOptions{
		Wait: m.wait, MaxOpen: maxOpen, MaxBytes: maxHeldBytes,
		IsOpen: func(t trace.TraceID, s trace.SpanID) bool { return m.open[record.IDs{Trace: t, Span: s}] },
	}, m.addMade)
}

func (m *markers) beginPass(mode mode) {
	m.now, m.passStart = time.Now(), m.moment()
	clear(m.open)
	holdsMarkers := m.stream != nil && m.stream.Stats().Held.Markers > 0
	if mode != due || len(m.started) > 0 || holdsMarkers {
		m.findOpen()
	}
}

// findOpen notes which spans and which started intervals are open.
func (m *markers) findOpen() {
	before := m.moment()
	for _, started := range m.started {
		started.missed++
	}
	m.config.Buffer.VisitOpen(func(payload []byte) {
		if s, ok := record.AsSpan(payload); ok {
			m.open[s.IDs()] = true
		} else if interval, ok := record.AsMarker(payload); ok && m.started[interval.ID()] != nil {
			m.started[interval.ID()].noteOpen(before)
		}
	})
}

// add takes the marker of an entry.
func (m *markers) add(r record.Marker, entry *record.Entry, at *ring.Position) {
	reason := entry.Reason
	switch r.Kind() {
	case record.KindBegin:
		if reason != keep.NotKept {
			m.noteBegin(r, reason, []ring.Position{*at})
		} else if started := m.started[r.ID()]; started != nil { // It was found in its slot.
			started.copies = append(started.copies, *at)
		}
		return
	case record.KindFinish:
		if m.noteFinish(r, at, reason) {
			return
		}
	}
	switch {
	case m.stream == nil:
	case entry.Kept || entry.IsDerived: // Its record does not say all that it is sent with.
		m.shortcut.handOver(r.Parent())
	case m.shortcut.add(r, at):
		return
	}
	if m.decode(r, entry.ID(m.config.Buffer.Run())) {
		record.MarkKept(&m.decoded, reason)
		m.pass(ticket{position: *at, hasRecord: true, counted: true})
	}
}

// decode fills in m.decoded, or counts the marker as failed and reports false.
func (m *markers) decode(r record.Marker, id uint64) bool {
	err := m.config.Dictionary.Decode(r, id, &m.decoded)
	if err != nil {
		m.destination.account.failed.Add(ring.Counts{Markers: 1})
		m.destination.export.handle(err)
	}
	return err == nil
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
	m.endLost(mode)
	switch {
	case m.stream == nil:
	case mode == due:
		m.shortcut.flush(m.now.Add(-m.wait))
		m.stream.Flush(m.now)
	case mode == complete:
		m.shortcut.flush(m.now)
		m.findOpen()
		m.stream.FlushComplete()
	default:
		m.shortcut.flush(m.now)
		m.stream.Observe(m.config.Dictionary.Process(), clock.Now().Unix())
		m.stream.Close()
	}
	m.finished, m.finishedBefore = m.finishedBefore, m.finished
	clear(m.finished)
}
