package export

import (
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// A keeper reads the unsampled records, and writes those of kept traces again as sampled
// ones. From then on they are counted, retried and owed as any others are.
type keeper struct {
	export *Export
	buffer *ring.Buffer
	reader *ring.Reader
	traces *keep.Traces
	// news is signalled when there is a kept trace to send.
	news chan struct{}
	// lostRoots counts the roots of kept traces that were overwritten before a pass.
	lostRoots ring.Counter

	// mu guards the next two fields.
	mu sync.Mutex
	// endedRoots has the traces that were kept since the last pass by a root that had ended.
	endedRoots map[trace.TraceID]bool
	// nextPass is closed at the end of the next pass to begin.
	nextPass chan struct{}

	// The rest belongs to the goroutine of run.

	// index has the key of each drained record's trace, or else entityKey.
	index *ring.Index
	// awaited are this pass's endedRoots, until they are seen.
	awaited map[trace.TraceID]bool
	// last is the trace of the record that was drained last, since those of one come in a row.
	last drainedTrace
	// hasWritten says that there are copies which the destinations have not been told of.
	hasWritten bool
	scratch    []byte
	// explainer is this pass's, or nil. With one, the pass's records wait in held until it has run.
	explainer snapshothook.Explainer
	held      []heldRecord
	// searchedAt is the Unix time of the last search for open spans to explain.
	searchedAt int64
}

type heldRecord struct {
	ring.Record
	reason keep.Reason
}

type drainedTrace struct {
	id     trace.TraceID
	key    uint32
	reason keep.Reason
}

// entityKey is no trace's.
const entityKey = 0

// newsInterval is the least time between two exports that kept traces cause. A request costs the
// Collector more than the spans of a trace do. A ring that fills causes a pass by itself.
const newsInterval = time.Second

func newKeeper(e *Export) *keeper {
	buffer := e.config.Buffer
	reader := buffer.UnsampledReader()
	return &keeper{
		export: e, buffer: buffer, reader: reader, traces: e.config.Kept, index: ring.NewIndex(reader),
		news: make(chan struct{}, 1), nextPass: make(chan struct{}),
	}
}

// Keep asks for a trace's unsampled records to be exported: those in the ring, and those to
// come. rootEnded says that the ring should have a local root of it.
func (e *Export) Keep(traceID trace.TraceID, reason keep.Reason, rootEnded bool) keep.Answer {
	k := e.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	answer := k.traces.Ask(traceID, reason)
	if answer == keep.KeptNow && rootEnded {
		if k.endedRoots == nil {
			k.endedRoots = map[trace.TraceID]bool{}
		}
		k.endedRoots[traceID] = true
	}
	if answer != keep.TurnedDown {
		e.SendKept()
	}
	return answer
}

// SendKept has the kept traces exported soon, whatever the period is.
func (e *Export) SendKept() {
	select {
	case e.keeper.news <- struct{}{}:
	default:
	}
}

// SendNoticed is [Export.SendKept] for notices. Those are not recorded, so their traces are copied at once.
func (e *Export) SendNoticed() {
	e.keeper.reader.Wake()
	e.SendKept()
}

// CatchUpOnKept waits until the kept spans that have ended are queued. It reports false if a time runs out first.
func (e *Export) CatchUpOnKept(atMost time.Duration) bool {
	select {
	case <-e.keeper.catchUp():
	case <-e.stop:
	case <-time.After(atMost):
		return false
	}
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
	// news is nil while the keeper rests from it.
	news := k.news
	var rested <-chan time.Time
	for {
		select {
		case <-ticker.C:
			k.pass()
		case <-k.reader.Due():
			k.pass()
		case <-news:
			k.pass()
			k.wakeDestinations()
			news, rested = nil, time.After(newsInterval)
		case <-rested:
			news = k.news
		case <-k.export.stop:
			return
		}
	}
}

func (k *keeper) wakeDestinations() {
	if !k.hasWritten {
		return
	}
	k.hasWritten = false
	k.export.SendSoon()
}

// SendSoon has each destination make a pass, whatever the period is.
func (e *Export) SendSoon() {
	for _, d := range e.destinations {
		d.isUrged.Store(true)
		d.reader.Wake()
	}
}

func (k *keeper) pass() {
	k.mu.Lock()
	fresh := k.traces.Advance()
	k.awaited, k.endedRoots = k.endedRoots, nil
	thisPass := k.nextPass
	k.nextPass = make(chan struct{})
	k.mu.Unlock()
	defer close(thisPass)

	k.explainer = k.export.config.Hooks.Explainer()
	if len(fresh) > 0 {
		k.revisit(fresh)
		k.export.config.Aside.Release(fresh)
	}
	k.last = drainedTrace{}
	k.reader.Drain(k.take)
	k.explainAndWriteHeld(fresh)
	k.lostRoots.Add(ring.Counts{Spans: uint64(len(k.awaited))})
}

// revisit writes the records of newly kept traces that earlier passes left out: the
// markers first, as a pass does.
func (k *keeper) revisit(fresh map[trace.TraceID]bool) {
	var markers, spans []ring.Record
	finished := map[uint64]bool{}
	k.index.Revisit(keep.KeysOf(fresh), func(r ring.Record) {
		if _, traceID, _ := record.Describe(r.Payload); !fresh[traceID] {
			return
		}
		if record.KindOf(r.Payload) == record.KindFinish {
			finished[record.Marker(r.Payload).ID()] = true
		}
		r.Payload = slices.Clone(r.Payload)
		switch {
		case r.Acks != 0: // The trace was kept before, and has been forgotten since.
		case r.Class == ring.Unsampled:
			spans = append(spans, r)
		default:
			markers = append(markers, r)
		}
	})
	// A finish repeats all of its begin.
	markers = slices.DeleteFunc(markers, func(r ring.Record) bool {
		return record.KindOf(r.Payload) == record.KindBegin && finished[record.Marker(r.Payload).ID()]
	})
	if len(markers) > 0 {
		k.recallEntities()
	}
	for _, r := range slices.Concat(markers, spans) {
		_, traceID, _ := record.Describe(r.Payload)
		if reason := k.traces.ReasonOf(traceID); reason != keep.NotKept {
			k.write(r, reason)
		}
	}
}

// recallEntities brings back the released entities, which the markers of a kept trace may name.
func (k *keeper) recallEntities() {
	k.index.Revisit([]uint32{entityKey}, func(r ring.Record) {
		if record.KindOf(r.Payload) == record.KindEntity {
			k.export.config.Dictionary.Recall(r.Payload)
		}
	})
}

// take indexes a record that is drained, and writes it if its trace is kept.
func (k *keeper) take(r *ring.Record) {
	_, traceID, isTraced := record.Describe(r.Payload)
	if !isTraced {
		k.index.Add(r, entityKey)
		return
	}
	if !traceID.IsValid() {
		return
	}
	if traceID != k.last.id {
		k.last = drainedTrace{traceID, keep.KeyOf(traceID), k.traces.ReasonOf(traceID)}
	}
	k.index.Add(r, k.last.key)
	if k.last.reason != keep.NotKept {
		k.write(*r, k.last.reason)
	}
}

// write writes a record of a kept trace again.
func (k *keeper) write(r ring.Record, reason keep.Reason) {
	if record.KindOf(r.Payload) == record.KindDecision {
		return
	}
	if k.explainer == nil {
		k.writeNow(r, reason)
		return
	}
	if s, isSpan := record.AsSpan(r.Payload); isSpan {
		k.explainer.Want(s.IDs().Trace, reason, s.Start())
	}
	r.Payload = slices.Clone(r.Payload)
	k.held = append(k.held, heldRecord{r, reason})
}

func (k *keeper) writeNow(r ring.Record, reason keep.Reason) {
	entry := record.EntryOf(r.Payload, record.Place{Sequence: r.Sequence, Offset: r.Offset})
	entry.Reason, entry.IsDerived = reason, false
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
	k.hasWritten = true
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
