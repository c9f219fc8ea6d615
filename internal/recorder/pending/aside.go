package pending

import (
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

// An Aside has the markers that found no room in the ring, and that no destination is owed. They stay for
// as long as they would have in the ring. Those of a trace that is kept meanwhile go on to the queue.
type Aside struct {
	// Kept is nil outside flight mode. Set it before the first Add.
	Kept *keep.Traces

	queue *Queue

	// mu guards the rest. It is held while records go to the queue, so that [Aside.Records] misses none.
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
	byTrace map[trace.TraceID][]Record
}

// A Record is a derived marker's.
type Record struct {
	ring.Pending
	// OnlyIfKept keeps it out of snapshots while it is aside.
	OnlyIfKept bool
}

const expiryInterval = 10 * time.Second

// NewAside returns an empty one, whose records take no more memory than a queue's may.
func NewAside(queue *Queue) *Aside { return &Aside{queue: queue} }

// Add takes some records.
func (a *Aside) Add(records []Record) {
	if len(records) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	added := batch{clock.Now().Unix(), map[trace.TraceID][]Record{}}
	traces := map[trace.TraceID]bool{}
	for _, r := range records {
		_, traceID, _ := record.Describe(r.Payload)
		added.byTrace[traceID] = append(added.byTrace[traceID], r)
		traces[traceID] = true
		a.size += len(r.Payload)
	}
	a.batches = append(a.batches, added)
	a.release(traces) // Some may be kept already.

	for a.size > a.queue.maxSize && len(a.batches) > 1 {
		// A trace that began before the horizon is flagged as incomplete, if it is kept.
		a.queue.buffer.RaiseHorizon(a.batches[0].at)
		a.dropOldest()
	}
	a.setTimer()
}

// Release queues the records of those among some traces that are kept.
func (a *Aside) Release(traces map[trace.TraceID]bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release(traces)
}

func (a *Aside) release(traces map[trace.TraceID]bool) {
	if a.Kept == nil {
		return
	}
	var owed []ring.Pending
	for _, b := range a.batches {
		for traceID := range traces {
			if b.byTrace[traceID] == nil {
				continue
			}
			reason := a.Kept.ReasonOf(traceID)
			if reason == keep.NotKept {
				continue
			}
			for _, r := range b.byTrace[traceID] {
				a.size -= len(r.Payload)
				r.Class, r.Payload = ring.Marker, record.KeptDerived(r.Payload, reason)
				owed = append(owed, r.Pending)
			}
			delete(b.byTrace, traceID)
		}
	}
	a.queue.Add(owed)
}

// Records returns those for a snapshot, with the queue's. A copy of the ring that is made after this has
// all the others, and may have some of these.
func (a *Aside) Records() []ring.Pending {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	records := a.queue.records()
	for _, b := range a.batches {
		for _, ofTrace := range b.byTrace {
			for _, r := range ofTrace {
				if !r.OnlyIfKept {
					records = append(records, r.Pending)
				}
			}
		}
	}
	return records
}

// expire drops the batches that the ring would have overwritten. The caller holds a.mu.
func (a *Aside) expire() {
	for len(a.batches) > 0 && a.batches[0].at < a.queue.buffer.Status().Horizon {
		a.dropOldest()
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
