package replay

import "github.com/spanmark/spanmark/internal/recorder/ring"

// A Delivery says what has become of a mapped file's spans and markers, for one destination.
type Delivery struct {
	Delivered, Refused, Overwritten, Owed ring.Counts
}

// Deliveries returns an entry for each destination, or one if the run had none. It
// returns nil for a snapshot, which does not say what was acknowledged.
func (r *Run) Deliveries() []Delivery {
	if !r.Mapped {
		return nil
	}
	deliveries := make([]Delivery, max(r.Status.Destinations, 1))
	counter := func(one ring.Counts) func(*Item) {
		return func(item *Item) {
			if !r.IsForBackend(item) {
				return
			}
			for i := range deliveries {
				if d := &deliveries[i]; item.Acks.Has(i) {
					d.Delivered = d.Delivered.Plus(one)
				} else {
					d.Owed = d.Owed.Plus(one)
				}
			}
		}
	}
	r.VisitSpans(counter(ring.Counts{Spans: 1}))
	r.VisitMarkers(counter(ring.Counts{Markers: 1}))
	for i := range deliveries {
		d, stored := &deliveries[i], r.Status.Deliveries[i]
		d.Delivered = d.Delivered.Plus(stored.Recycled).Minus(stored.Refused)
		d.Refused = stored.Refused
		d.Overwritten = r.Status.Overwritten(i).Plus(r.Partial)
	}
	return deliveries
}
