package drain

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/clock"
	"github.com/spanmark/spanmark/internal/record"
	"github.com/spanmark/spanmark/internal/ring"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/markermap"
)

// markers takes marker records to the mapper or, unmapped, to the encoder.
//
// The writer of a begin repeats it whole in its finish. So only an interval
// that is still open at the end of a pass goes on as a start and an end.
type markers struct {
	sender  *sender
	stream  *markermap.Stream
	encoder *markermap.Encoder
	decoded marker.Marker
	now     time.Time

	// begins are this pass's. A begin can be read a pass later than its finish.
	begins                   []record.Marker
	finished, finishedBefore map[uint64]bool
	// started has the intervals whose start was passed on, and for how many
	// passes each has been neither open nor finished.
	started map[uint64]int
	// open has the spans that had not ended when the pass began.
	open map[record.IDs]bool

	output
}

const (
	// maxOpen is how long the mapper waits for an end, or for an open span.
	maxOpen = 24 * time.Hour
	// Past maxHeldBytes, it decides the oldest markers early.
	maxHeldBytes = 32 << 20
)

func (m *markers) init(c Config, s *sender) {
	m.sender = s
	m.finished, m.finishedBefore, m.started = map[uint64]bool{}, map[uint64]bool{}, map[uint64]int{}
	m.open, m.scopes = map[record.IDs]bool{}, map[*marker.Schema]string{}
	if c.Unmapped {
		m.encoder = markermap.NewEncoder()
		return
	}
	m.stream = markermap.NewStream(markermap.StreamOptions{
		Wait: max(c.Period, markermap.DefaultWait), MaxOpen: maxOpen, MaxBytes: maxHeldBytes,
		IsOpen: func(t trace.TraceID, s trace.SpanID) bool { return m.open[record.IDs{Trace: t, Span: s}] },
	}, m.addTraces)
}

func (m *markers) beginPass(mode mode) {
	m.now = time.Now()
	clear(m.open)
	if mode != due || len(m.started) > 0 || m.holds() {
		m.findOpen()
	}
}

func (m *markers) holds() bool {
	if m.stream == nil {
		return false
	}
	_, held := m.stream.Oldest()
	return held
}

// findOpen also forgets the intervals whose finish must have been overwritten.
func (m *markers) findOpen() {
	for id := range m.started {
		m.started[id]++
	}
	m.sender.Buffer.VisitOpen(func(payload []byte) {
		if s, ok := record.AsSpan(payload); ok {
			m.open[s.IDs()] = true
		} else if begin, ok := record.AsMarker(payload); ok && m.started[begin.ID()] > 0 {
			m.started[begin.ID()] = 0
		}
	})
	if len(m.started) > markermap.DefaultOpenIntervals {
		for id, passes := range m.started {
			if passes > 2 {
				delete(m.started, id)
			}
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
		if _, ok := m.started[r.ID()]; ok {
			delete(m.started, r.ID())
			m.pair(marker.End)
			m.decoded.ID = record.SpanID(record.Mix(r.ID()))
			m.ownPairs++
		}
	}
	m.pass(&at)
}

// passBegins comes before the first span, whose events they may claim.
func (m *markers) passBegins() {
	for _, r := range m.begins {
		if !m.finished[r.ID()] && !m.finishedBefore[r.ID()] && m.decode(r, 0) {
			m.started[r.ID()] = 0
			m.pair(marker.Start)
			m.pass(nil)
		}
	}
	clear(m.begins)
	m.begins = m.begins[:0]
}

func (m *markers) decode(r record.Marker, id uint64) bool {
	err := m.sender.Dictionary.Decode(r, id, &m.decoded)
	if err != nil {
		m.sender.failed.Add(ring.Counts{Markers: 1})
		otel.Handle(err)
	}
	return err == nil
}

// pair makes the decoded interval one half of a pair that only its id can match.
func (m *markers) pair(half marker.Phase) {
	m.decoded.Phase, m.decoded.Key = half, m.decoded.ID.String()
}

// pass hands on the decoded marker. at is nil for one that is not counted.
func (m *markers) pass(at *ring.Position) {
	if m.stream != nil {
		m.stream.Add(&m.decoded, m.now)
		if at != nil {
			m.hold(*at)
		}
		return
	}
	m.encoder.Add(&m.decoded)
	if at != nil {
		m.encoded = append(m.encoded, *at)
	}
	if m.encoder.Len() >= 1024 {
		m.sendEncoded()
	}
}

func (m *markers) endPass(mode mode) {
	m.endMarkers()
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
	m.countPairs()
	m.finished, m.finishedBefore = m.finishedBefore, m.finished
	clear(m.finished)
	m.sender.Dictionary.Age()
}

// endMarkers passes on all markers so far.
func (m *markers) endMarkers() {
	if len(m.begins) > 0 {
		m.passBegins()
	}
	if m.encoder != nil && m.encoder.Len() > 0 {
		m.sendEncoded()
	}
}

// A holding is the records that the mapper got in one pass.
type holding struct {
	since     time.Time
	positions []ring.Position
}

// maxHoldings bounds the positions that wait for acknowledgement.
const maxHoldings = 1 << 20

func (m *markers) hold(at ring.Position) {
	if n := len(m.holdings); n == 0 || !m.holdings[n-1].since.Equal(m.now) {
		m.holdings = append(m.holdings, holding{since: m.now})
	}
	h := &m.holdings[len(m.holdings)-1]
	h.positions, m.held = append(h.positions, at), m.held+1
}

// acknowledge notes as delivered what came before all that the mapper still
// holds. It is not known which records a failed request stood for, so after one
// none is noted, and a recovery may send some again.
func (m *markers) acknowledge() {
	if m.stream == nil {
		return
	}
	oldest, held := m.stream.Oldest()
	failed := m.sender.markersFailed
	m.sender.markersFailed = false
	m.holdings = slices.DeleteFunc(m.holdings, func(h holding) bool {
		delivered := !failed && (!held || h.since.Before(oldest))
		if delivered {
			m.sender.Buffer.Acknowledge(h.positions)
		}
		done := delivered || failed || m.held > maxHoldings
		if done {
			m.held -= len(h.positions)
		}
		return done
	})
}
