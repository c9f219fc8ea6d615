package export

import "github.com/spanmark/spanmark/internal/recorder/ring"

// A ticket follows a marker through the mapper or the encoder, so that its record is
// acknowledged and counted with the request that carries it.
type ticket struct {
	// position is that of the marker's record, if hasRecord is set.
	position  ring.Position
	hasRecord bool
	// counted says that the marker counts as one of those exported.
	counted bool
}

// tickets has a ticket for each marker in the mapper, by the mapper's number for it.
type tickets struct {
	issued int64
	held   map[int64]ticket
}

// issue comes before each marker that is passed on.
func (t *tickets) issue(next ticket) {
	t.issued++
	t.held[t.issued] = next
}

// redeem adds the markers that have left the mapper to their span.
func (t *tickets) redeem(numbers []int64, s *span) {
	for _, number := range numbers {
		redeemed := t.held[number]
		delete(t.held, number)
		if redeemed.hasRecord {
			s.records = append(s.records, redeemed.position)
		}
		if redeemed.counted {
			s.counts.Markers++
		}
	}
}
