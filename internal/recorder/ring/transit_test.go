package ring_test

import (
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// deliver has a destination take and acknowledge all that is new, and returns the number of records.
func deliver(b *ring.Buffer, destination int) int {
	var taken []ring.Position
	b.Reader(destination).Drain(func(r *ring.Record) { taken = append(taken, r.Position) })
	b.Acknowledge(destination, taken, ring.Counts{})
	return len(taken)
}

const transitRecords = 50

func passPart(transit *ring.Transit) {
	for range transitRecords {
		transit.Write(ring.Marker, make([]byte, 200))
	}
	transit.Seal()
}

func TestManyRingsOfRecordsPassThroughAndOverwriteNothing(t *testing.T) {
	const history, parts = 100, 100
	for _, isFlight := range []bool{false, true} {
		file := make([]byte, ring.MinSize)
		b := ring.New(ring.Config{Size: ring.MinSize, Mapped: file, Destinations: 2, Flight: isFlight})
		for range history {
			b.Write(ring.Span, make([]byte, 200))
		}
		transit, delivered := ring.NewTransit(b), 0
		for range parts {
			passPart(transit)
			delivered += deliver(b, 0) + deliver(b, 1)
			transit.Reclaim()
		}
		left := 0
		b.Visit(func(ring.Record) { left++ })
		status, written := b.Status(), b.Written()
		if left != history || delivered != 2*(history+parts*transitRecords) || written.Markers != parts*transitRecords {
			t.Errorf("of %+v, %d are left and %d were delivered", written, left, delivered)
		}
		if status.Horizon != 0 || status.Overwritten(0) != (ring.Counts{}) || status.Overwritten(1) != (ring.Counts{}) {
			t.Errorf("the status is %+v", status)
		}
	}
}

func TestATransitLeavesItsRecordsToTheSlowerDestination(t *testing.T) {
	b := ring.New(ring.Config{Size: ring.MinSize, Destinations: 2})
	transit := ring.NewTransit(b)
	passPart(transit)
	before := transit.Reclaim()
	deliver(b, 0)
	after := transit.Reclaim()
	if late := deliver(b, 1); before < transitRecords*200 || after != 0 || late != transitRecords {
		t.Errorf("%d bytes were unsent, and then %d; the second destination got %d records", before, after, late)
	}
}

func TestATransitLeavesAChunkAloneThatTheRingHasReused(t *testing.T) {
	b := ring.New(ring.Config{Size: ring.MinSize, Destinations: 1})
	transit := ring.NewTransit(b)
	passPart(transit)
	for range 1000 {
		b.Write(ring.Span, make([]byte, 200))
	}
	held := deliver(b, 0)
	transit.Reclaim()
	left := 0
	b.Visit(func(ring.Record) { left++ })
	if left != held {
		t.Errorf("%d of %d records are left", left, held)
	}
}
