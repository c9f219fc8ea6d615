package drain

import (
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/ring"
)

// A holding is the records that the mapper got in one pass.
type holding struct {
	since     time.Time
	positions []ring.Position
}

func (m *markers) hold(at ring.Position) {
	if n := len(m.holdings); n == 0 || !m.holdings[n-1].since.Equal(m.now) {
		m.holdings = append(m.holdings, holding{since: m.now})
	}
	h := &m.holdings[len(m.holdings)-1]
	h.positions = append(h.positions, at)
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
		// What the ring has overwritten needs no acknowledgement.
		return delivered || failed || h.since.UnixNano() < m.status.Horizon
	})
}
