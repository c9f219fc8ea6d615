package pending

import (
	"cmp"
	"slices"
	"sync"
	"time"
	"weak"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// An Aside has the markers that found no room in the ring, for as long as they would have stayed there.
// It gives the queue those that are owed: at once, or when their trace is kept.
type Aside struct {
	// Queue is nil without a destination, and Kept outside flight mode. Set them before the first Add.
	Queue *Queue
	Kept  *keep.Traces

	buffer  *ring.Buffer
	maxSize int

	// mu guards the rest.
	mu sync.Mutex
	// batches are oldest first, and size is the bytes of their records.
	batches []batch
	size    int
	// hasTimer says that expireOnTime is yet to be called.
	hasTimer bool
}

// A batch has the records that were set aside at one Unix time.
type batch struct {
	at      int64
	byTrace map[trace.TraceID][]ring.Pending
}

const expiryInterval = 10 * time.Second

// NewAside returns an empty one. Past maxSize bytes it drops the oldest records, as the ring does.
func NewAside(buffer *ring.Buffer, maxSize int) *Aside {
	return &Aside{buffer: buffer, maxSize: maxSize}
}

// Add takes some records.
func (a *Aside) Add(records []ring.Pending) {
	if len(records) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	added := batch{clock.Now().Unix(), map[trace.TraceID][]ring.Pending{}}
	traces := map[trace.TraceID]bool{}
	var owed []ring.Pending
	for _, r := range records {
		_, traceID, _ := record.Describe(r.Payload)
		added.byTrace[traceID] = append(added.byTrace[traceID], r)
		a.size += len(r.Payload)
		if r.Class.IsUnsampled() {
			traces[traceID] = true
		} else {
			owed = append(owed, r)
		}
	}
	a.batches = append(a.batches, added)
	if a.Queue != nil {
		a.Queue.Add(append(a.markKept(traces), owed...)) // Some traces may be kept already.
	}
	for a.size > a.maxSize && len(a.batches) > 1 {
		a.countOldestAsLost()
		a.dropOldest()
	}
	a.setTimer()
}

// Release queues the records of those among some traces that are kept.
func (a *Aside) Release(traces map[trace.TraceID]bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Queue.Add(a.markKept(traces))
}

// markKept makes the unsampled records of some traces owed if those are kept, and returns them.
func (a *Aside) markKept(traces map[trace.TraceID]bool) (owed []ring.Pending) {
	if a.Kept == nil {
		return nil
	}
	for _, b := range a.batches {
		for traceID := range traces {
			records := b.byTrace[traceID]
			if len(records) == 0 {
				continue
			}
			reason := a.Kept.ReasonOf(traceID)
			for i, r := range records {
				if reason != keep.NotKept && r.Class.IsUnsampled() {
					r.Class, r.Payload = ring.Marker, record.KeptDerived(r.Payload, reason)
					records[i] = r
					owed = append(owed, r)
				}
			}
		}
	}
	return owed
}

// Records returns those for a snapshot, in the order of their making. The ring may have some of them too.
func (a *Aside) Records() (records []ring.Pending) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	if a.Queue != nil { // In an outage its records outlast the horizon, as their spans do.
		records = a.Queue.records()
	}
	for _, b := range a.batches {
		for _, ofTrace := range b.byTrace {
			records = append(records, ofTrace...)
		}
	}
	slices.SortFunc(records, func(a, b ring.Pending) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return slices.CompactFunc(records, func(a, b ring.Pending) bool { return a.Sequence == b.Sequence })
}

// expire drops the batches that the ring would have overwritten. The caller holds a.mu.
func (a *Aside) expire() {
	for len(a.batches) > 0 && a.batches[0].at < a.buffer.Status().Horizon {
		a.dropOldest()
	}
}

// countOldestAsLost is for a batch that has to go while the ring still has its spans.
func (a *Aside) countOldestAsLost() {
	isAnyLost := false
	for _, ofTrace := range a.batches[0].byTrace {
		for _, r := range ofTrace {
			if isQueued := a.Queue != nil && !r.Class.IsUnsampled(); !isQueued {
				a.buffer.Drop(r.Class)
				isAnyLost = true
			}
		}
	}
	if isAnyLost { // A trace that began before the horizon is flagged as incomplete, if it is kept.
		a.buffer.RaiseHorizon(a.batches[0].at)
	}
}

func (a *Aside) dropOldest() {
	for _, ofTrace := range a.batches[0].byTrace {
		for _, r := range ofTrace {
			a.size -= len(r.Payload)
		}
	}
	a.batches = slices.Delete(a.batches, 0, 1)
}

// setTimer is called with a.mu held. The timer keeps no recorder alive that the program has dropped.
func (a *Aside) setTimer() {
	if a.hasTimer || len(a.batches) == 0 {
		return
	}
	a.hasTimer = true
	pointer := weak.Make(a)
	time.AfterFunc(expiryInterval, func() {
		if a := pointer.Value(); a != nil {
			a.expireOnTime()
		}
	})
}

func (a *Aside) expireOnTime() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hasTimer = false
	a.expire()
	a.setTimer()
}
