package bridge

import (
	"github.com/spanmark/spanmark/internal/recorder/export"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Stats accounts for what a recorder was given.
type Stats struct {
	Spans, Markers Counts
	// Hidden counts the spans, intervals and entities that the buffer had no room for
	// at some time while they were open, and likewise the waits that were yet to enter it.
	// With [WithDir], a crash then would have missed them. Without it, it counts only those
	// that snapshots miss: as a rule, those that the program dropped without ending them.
	// Any that ends is recorded whole.
	Hidden uint64
	// Keeping is zero unless the recorder is in flight mode, and exports.
	Keeping KeepStats
}

// Counts says what became of spans, or of markers. When Shutdown of a recorder
// that exports has returned, the counts are final, and Recorded is Exported plus Lost.
type Counts struct {
	// Recorded counts those that ended and were sampled, or kept in flight mode.
	Recorded uint64
	// Exported counts those that the destination has taken.
	Exported uint64
	// Overwritten counts those that newer ones replaced before their export.
	// Without an exporter, that is all that a snapshot no longer has.
	Overwritten uint64
	// Dropped counts those that were too large, found every chunk in use, or started
	// when a span processor had shut down.
	Dropped uint64
	// Failed counts those that the backend refused for good, and those in a failed
	// call that must not be repeated, as one to a span exporter.
	Failed uint64
	// Unsent counts those that were still waiting when Shutdown returned. With
	// [WithDir], the next run sends them.
	Unsent uint64
	// Recovered counts those of earlier runs that the destination has taken. They are
	// in no other count.
	Recovered uint64
}

// Lost returns the number that this run has not exported, and will not.
func (c Counts) Lost() uint64 { return c.Overwritten + c.Dropped + c.Failed + c.Unsent }

// Waiting returns the number that are neither exported nor lost yet.
func (c Counts) Waiting() uint64 { return c.Recorded - min(c.Exported+c.Lost(), c.Recorded) }

// Stats returns the counts so far. With several destinations, they are those of the one
// that has taken least.
func (r *Recorder) Stats() Stats {
	all := r.DestinationStats()
	if len(all) == 0 {
		return r.statsOf(r.countsWithoutDestination())
	}
	least := all[0]
	for _, s := range all[1:] {
		if s.Spans.Exported < least.Spans.Exported {
			least.Spans = s.Spans
		}
		if s.Markers.Exported < least.Markers.Exported {
			least.Markers = s.Markers
		}
	}
	return least
}

// DestinationStats returns the counts of each destination, in the order in which
// [WithOTLP] and [WithSpanExporter] were given.
func (r *Recorder) DestinationStats() (all []Stats) {
	if r.export == nil {
		return nil
	}
	for _, c := range r.export.Counts() {
		all = append(all, r.statsOf(c))
	}
	return all
}

func (r *Recorder) countsWithoutDestination() export.Counts {
	status := r.buffer.Status()
	c := export.Counts{Overwritten: status.Recycled, Dropped: status.Dropped}
	c.Recorded = r.buffer.Written().Plus(r.unprocessed.Load())
	if r.strandsMarkers.Load() && r.stopped.Load() {
		c.Unsent.Markers = c.Recorded.Minus(c.Overwritten).Minus(c.Dropped).Markers
	}
	return c
}

func (r *Recorder) statsOf(c export.Counts) Stats {
	counts := func(of func(ring.Counts) uint64) Counts {
		return Counts{
			Recorded: of(c.Recorded), Exported: of(c.Exported), Overwritten: of(c.Overwritten),
			Dropped: of(c.Dropped), Failed: of(c.Failed), Unsent: of(c.Unsent), Recovered: of(c.Recovered),
		}
	}
	return Stats{
		Spans:   counts(func(c ring.Counts) uint64 { return c.Spans }),
		Markers: counts(func(c ring.Counts) uint64 { return c.Markers }),
		Hidden:  r.buffer.Status().Hidden,
		Keeping: r.keepStats(),
	}
}
