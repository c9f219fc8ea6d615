package export

import (
	"fmt"
	"sync"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A shipment is what one file owes one destination, on its way.
type shipment struct {
	account
	file        *claimedFile
	destination *destination
	// column is the destination in the file whose acknowledgements count. Destinations
	// go by their order. One that the earlier run did not have follows the first, and
	// notes nothing.
	column int

	mu sync.Mutex
	// left counts the records that were put and are not acknowledged.
	left ring.Counts
	// isAllPut says that no more are put.
	isAllPut bool
}

// maxOvertakings is how often the destination may take others and fail a leftover, before
// that is left to its file. It is enough to halve a request down to one span.
const maxOvertakings = 20

func (c *courier) newShipment(file *claimedFile) *shipment {
	s := &shipment{file: file, destination: c.destination}
	if c.destination.index < file.claim.Status.Destinations {
		s.column = c.destination.index
	}
	s.acknowledge = func(r *request, refused ring.Counts) {
		s.note(r.records, refused)
		s.destination.recovered.Add(r.counts.Minus(refused))
		s.change(func() { s.left = s.left.Minus(r.counts) })
	}
	s.isLeftover = true
	s.isForfeit = func(r *request) bool { return r.overtakings >= maxOvertakings }
	s.giveUp = func(r *request) {
		s.file.noteUnsettled()
		s.change(func() { s.left = s.left.Minus(r.counts) })
	}
	return s
}

// note acknowledges records in the file.
func (s *shipment) note(records []ring.Position, refused ring.Counts) {
	if s.column != s.destination.index {
		return
	}
	if err := s.file.acknowledge(s.column, records, refused); err != nil {
		// The outbox may be locked, and the handler may flush it.
		go s.destination.outbox.report(fmt.Errorf("spanmark: noting what was sent, which may be sent again: %w", err))
	}
}

func (s *shipment) notePut(counts ring.Counts) { s.change(func() { s.left = s.left.Plus(counts) }) }

func (s *shipment) noteAllPut(isWhole bool) {
	if !isWhole {
		s.file.noteUnsettled()
	}
	s.change(func() { s.isAllPut = true })
}

// change tells the file when the shipment has come to its end.
func (s *shipment) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isOver := func() bool { return s.isAllPut && s.left == ring.Counts{} }
	wasOver := isOver()
	change()
	if !wasOver && isOver() {
		s.file.noteShipped()
	}
}
