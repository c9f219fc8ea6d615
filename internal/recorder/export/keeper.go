package export

import (
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// rememberedTraces is how many kept traces are remembered at least, so that
// their spans which end later are exported too.
const rememberedTraces = 4096

// A keeper reads the unsampled records, and writes those of kept traces again as sampled
// ones. From then on they are counted, retried and owed as any others are.
type keeper struct {
	export *Export
	buffer *ring.Buffer
	reader *ring.Reader
	// lostRoots counts the roots of kept traces that were overwritten before a pass.
	lostRoots ring.Counter

	// mu guards the next three fields.
	mu      sync.Mutex
	granted recent.Set[trace.TraceID]
	// asked are the traces granted since the last pass, and whether each one's root had ended.
	asked map[trace.TraceID]bool
	// nextPass is closed at the end of the next pass to begin.
	nextPass chan struct{}

	// The rest belongs to the goroutine of run.

	kept recent.Set[trace.TraceID]
	// awaited are this pass's asked, until their roots are seen.
	awaited map[trace.TraceID]bool
	scratch []byte
}

func newKeeper(e *Export) *keeper {
	buffer := e.config.Buffer
	k := &keeper{export: e, buffer: buffer, reader: buffer.UnsampledReader(), nextPass: make(chan struct{})}
	k.granted.Limit, k.kept.Limit = rememberedTraces, rememberedTraces
	return k
}

// Keep exports a trace's unsampled records: those in the ring, and those to
// come. A trace that is not kept already must fit the rate.
func (e *Export) Keep(traceID trace.TraceID, rootEnded bool, limit *rate.Limiter) bool {
	k := e.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.granted.Has(traceID) {
		return true
	}
	if len(k.asked) == rememberedTraces || !limit.Allow() {
		return false
	}
	if k.asked == nil {
		k.asked = map[trace.TraceID]bool{}
	}
	k.granted.Put(traceID, struct{}{})
	k.asked[traceID] = rootEnded
	k.reader.Wake()
	return true
}

// catchUp returns a channel that is closed once all that has been written is read.
func (k *keeper) catchUp() <-chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.reader.Wake()
	return k.nextPass
}

func (k *keeper) run() {
	ticker := time.NewTicker(k.export.config.Period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-k.reader.Due():
		case <-k.export.stop:
			return
		}
		k.pass()
	}
}

func (k *keeper) pass() {
	k.mu.Lock()
	k.awaited, k.asked = k.asked, nil
	thisPass := k.nextPass
	k.nextPass = make(chan struct{})
	k.mu.Unlock()
	defer close(thisPass)

	hasNewTraces := len(k.awaited) > 0
	if hasNewTraces {
		k.revisit()
	}
	if k.kept.Len() == 0 {
		k.reader.Skip()
	} else {
		k.reader.Drain(k.take)
	}
	for _, rootEnded := range k.awaited {
		if rootEnded {
			k.lostRoots.Add(ring.Counts{Spans: 1})
		}
	}
	if hasNewTraces {
		for _, d := range k.export.destinations {
			d.reader.Wake()
		}
	}
}

// revisit takes the records of newly kept traces that earlier passes left out: the
// markers first, as a pass does.
func (k *keeper) revisit() {
	for traceID := range k.awaited {
		k.kept.Put(traceID, struct{}{})
	}
	var markers, spans []ring.Record
	k.reader.Revisit(func(r ring.Record) {
		if record.KindOf(r.Payload) == record.KindEntity {
			k.export.config.Dictionary.Recall(r.Payload)
		}
		_, traceID, _ := record.Describe(r.Payload)
		if _, asked := k.awaited[traceID]; !asked || r.Acks != 0 {
			return
		}
		r.Payload = slices.Clone(r.Payload)
		if r.Class == ring.Unsampled {
			spans = append(spans, r)
		} else {
			markers = append(markers, r)
		}
	})
	for _, r := range slices.Concat(markers, spans) {
		k.take(r)
	}
}

// take writes a record again if its trace is kept.
func (k *keeper) take(r ring.Record) {
	_, traceID, isTraced := record.Describe(r.Payload)
	if !isTraced || !k.kept.Has(traceID) {
		return
	}
	entry := record.Entry{Payload: r.Payload, Place: record.Place{Sequence: r.Sequence, Offset: r.Offset}}
	class := ring.Marker
	if s, isSpan := record.AsSpan(r.Payload); isSpan {
		if s.Unprocessed() || s.Mirrored() { // Another provider decides about a mirrored span.
			return
		}
		class = ring.Span
		entry.Incomplete = k.noteSpan(s)
	} else if record.KindOf(r.Payload) == record.KindBegin {
		class = ring.Note
	}
	k.scratch = entry.AppendKept(k.scratch[:0])
	// An acknowledged begin would say that its interval was sent as unfinished.
	if k.buffer.Write(class, k.scratch) && class != ring.Note {
		k.buffer.Supersede(r.Position)
	}
}

// noteSpan reports whether a span is a root that may have lost some of its trace.
// Unsampled records are overwritten uncounted, so that is any that started before the
// ring's horizon.
func (k *keeper) noteSpan(s record.Span) (incomplete bool) {
	if !s.LocalRoot() {
		return false
	}
	delete(k.awaited, s.IDs().Trace)
	return s.Start() < k.buffer.Status().Horizon
}
