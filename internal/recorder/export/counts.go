package export

import (
	"fmt"
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Counts says what has become of a recorder's records, for one destination.
type Counts struct {
	Recorded, Exported, Overwritten, Dropped, Failed ring.Counts
	// Unsent are those that were left when Shutdown ended.
	Unsent ring.Counts
	// Recovered counts the records of earlier runs that the destination has taken.
	Recovered ring.Counts
}

func (c *Counts) lost() ring.Counts {
	return c.Overwritten.Plus(c.Dropped).Plus(c.Failed).Plus(c.Unsent)
}

// An account counts the records of some requests, and acknowledges them.
type account struct {
	exported, failed, overwritten ring.Counter
	// acknowledge is told of a request that the destination has taken or refused for
	// good, and of how much of it was refused.
	acknowledge func(r *request, refused ring.Counts)
	// isLeftover says that the records are an earlier run's.
	isLeftover bool
	// isForfeit reports whether a request that fails again and again is to be given up.
	isForfeit func(r *request) bool
	// giveUp, if set, is told of a request that ends unacknowledged.
	giveUp func(r *request)
}

// abandon ends a request that stays owed in its file, and counts it.
func (a *account) abandon(r *request, counter *ring.Counter) {
	counter.Add(r.counts)
	if a.giveUp != nil {
		a.giveUp(r)
	}
}

// Counts returns the counts of each destination. It may be called at any time.
func (e *Export) Counts() []Counts {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.final != nil {
		return slices.Clone(e.final)
	}
	return e.currentCounts()
}

func (e *Export) currentCounts() (all []Counts) {
	var lostRoots ring.Counts
	if e.keeper != nil {
		lostRoots = e.keeper.lostRoots.Load()
	}
	dropped := e.config.Buffer.Status().Dropped
	for _, d := range e.destinations {
		all = append(all, Counts{
			Exported:    d.account.exported.Load(),
			Overwritten: d.account.overwritten.Load().Plus(d.reader.Overwritten()),
			Dropped:     dropped,
			Failed:      d.account.failed.Load().Plus(lostRoots),
			Recovered:   d.recovered.Load(),
		})
	}
	// These are read last, so that nothing has a fate that is not recorded.
	written := e.config.Buffer.Written().Plus(e.config.Unprocessed.Load()).Plus(lostRoots).Plus(e.neverMoved.Load())
	for i, d := range e.destinations {
		// The buffer does not count an interval that was exported without its end.
		all[i].Recorded = written.Plus(d.markers.unended.Load())
	}
	return all
}

// fixCounts counts all that has no other fate as unsent. The outboxes are closed.
func (e *Export) fixCounts() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.final = e.currentCounts()
	for i := range e.final {
		c := &e.final[i]
		c.Unsent = c.Recorded.Minus(c.Exported).Minus(c.lost())
	}
}

// reportLoss reports each destination that has lost more since the last report.
func (e *Export) reportLoss() {
	for i, c := range e.Counts() {
		lost := c.lost()
		e.mu.Lock()
		isNews := lost.Total() > e.reported[i].Total()
		if isNews {
			e.reported[i] = lost
		}
		e.mu.Unlock()
		if !isNews {
			continue
		}
		e.handle(e.destinations[i].named(fmt.Errorf("spanmark: lost %d spans and %d markers so far: "+
			"%d overwritten before export, %d without room in the buffer, %d in failed exports, %d unsent at shutdown",
			lost.Spans, lost.Markers, c.Overwritten.Total(), c.Dropped.Total(), c.Failed.Total(), c.Unsent.Total())))
	}
}
