package pending_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/pending"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// packedIn counts the records in the packs of a mapped file.
func packedIn(t *testing.T, file []byte) (records int) {
	runs, damage, err := ring.Scan(file)
	if err != nil || len(damage) > 0 {
		t.Fatal(err, damage)
	}
	for _, open := range runs[0].Open {
		pack, _ := record.AsPack(open.Payload)
		payloads, err := pack.Unpack()
		if err != nil {
			t.Fatal(err)
		}
		records += len(payloads)
	}
	return records
}

func TestRecordsThatTheFileHasNoRoomForAreCountedAndPackedOnceItHas(t *testing.T) {
	const size, count = 1 << 20, 200
	file := make([]byte, size)
	buffer := ring.New(ring.Config{Size: size, Mapped: file, Destinations: 1})
	queue := pending.NewQueue(buffer, size/8, size)
	queue.KeepsUp = func() bool { return false }
	defer queue.Close()
	records := make([]ring.Pending, count)
	noise := rand.NewChaCha8([32]byte{})
	for i := range records {
		records[i] = ring.Pending{Class: ring.Marker, Payload: make([]byte, 1000)}
		_, _ = noise.Read(records[i].Payload)
	}

	queue.Add(records)
	if packed, hidden := packedIn(t, file), int(buffer.Status().Hidden); hidden == 0 || packed+hidden != count {
		t.Errorf("of %d records, %d are packed and %d hidden", count, packed, hidden)
	}
	<-queue.Move(0)
	moved, waiting := queue.Counts()
	if packed := packedIn(t, file); moved == 0 || waiting == 0 || uint64(packed) != waiting {
		t.Errorf("%d records have moved, and of the other %d the file has %d", moved, waiting, packed)
	}
	if left := queue.Close(); left.Markers != waiting {
		t.Errorf("%+v are left, want %d markers", left, waiting)
	}
}

var lastSequence uint64

// derivedRecords returns unsampled records of 1,000 bytes under a trace.
func derivedRecords(traceID trace.TraceID, count int) (records []ring.Pending) {
	head := record.MarkerHead{Kind: record.KindInstant}
	head.SetParent(&record.IDs{Trace: traceID, Span: trace.SpanID{1}}, false)
	entry := record.Entry{Payload: make([]byte, 1000), IsDerived: true}
	head.Put(entry.Payload, nil)
	payload := entry.AppendKept(nil)[:1000]
	for range count {
		lastSequence++
		records = append(records, ring.Pending{Sequence: lastSequence, Class: ring.UnsampledNote, Payload: payload})
	}
	return records
}

func countByTrace(records []ring.Pending) map[trace.TraceID]int {
	counts := map[trace.TraceID]int{}
	for _, r := range records {
		_, traceID, _ := record.Describe(r.Payload)
		counts[traceID]++
	}
	return counts
}

// newAside returns one that holds 100 records, as does its queue, which moves none.
func newAside(t *testing.T) (*ring.Buffer, *pending.Queue, *pending.Aside) {
	buffer := ring.New(ring.Config{Size: ring.MinSize, Destinations: 1})
	queue := pending.NewQueue(buffer, 8000, 100_000)
	queue.KeepsUp = func() bool { return false }
	t.Cleanup(func() { queue.Close() })
	aside := pending.NewAside(buffer, 100_000)
	aside.Queue, aside.Kept = queue, keep.NewTraces(keep.Policy{})
	return buffer, queue, aside
}

func TestOnlyTheRecordsOfKeptTracesGoOnToTheQueue(t *testing.T) {
	_, queue, aside := newAside(t)
	before, after, never := trace.TraceID{1}, trace.TraceID{2}, trace.TraceID{3}
	aside.Kept.Restore(before, keep.Slow)
	aside.Add(slices.Concat(derivedRecords(before, 1), derivedRecords(after, 2), derivedRecords(never, 4)))
	aside.Kept.Restore(after, keep.Slow)
	for range 2 {
		aside.Release(map[trace.TraceID]bool{after: true, never: true})
	}
	want := map[trace.TraceID]int{before: 1, after: 2, never: 4}
	if got, owed := countByTrace(aside.Records()), queue.Close(); !maps.Equal(got, want) || owed.Markers != 3 {
		t.Errorf("a snapshot gets %v, and %+v are owed", got, owed)
	}
}

func TestOnceTheRingWrapsASnapshotGetsOnlyTheRecordsThatAreStillOwed(t *testing.T) {
	buffer, _, aside := newAside(t)
	aside.Kept.Restore(trace.TraceID{2}, keep.Slow)
	aside.Add(slices.Concat(derivedRecords(trace.TraceID{1}, 3), derivedRecords(trace.TraceID{2}, 5)))
	for range 1000 {
		buffer.Write(ring.Marker, make([]byte, 400))
	}
	if left := countByTrace(aside.Records()); !maps.Equal(left, map[trace.TraceID]int{{2}: 5}) {
		t.Errorf("%v are left", left)
	}
}

func TestPastItsSizeTheOldestThatAreAsideGoAndTheHorizonSaysSo(t *testing.T) {
	buffer, _, aside := newAside(t)
	before := clock.Now().Unix()
	aside.Add(derivedRecords(trace.TraceID{1}, 60))
	aside.Add(derivedRecords(trace.TraceID{2}, 60))
	got, horizon := countByTrace(aside.Records()), buffer.Status().Horizon
	if !maps.Equal(got, map[trace.TraceID]int{{2}: 60}) || horizon < before {
		t.Errorf("%v are left, and the horizon is %d", got, horizon)
	}
}

func TestPastItsSizeAQueueCountsTheOldestAsDropped(t *testing.T) {
	buffer, queue, aside := newAside(t)
	for _, traceID := range []trace.TraceID{{1}, {2}} {
		aside.Kept.Restore(traceID, keep.Slow)
		aside.Add(derivedRecords(traceID, 60))
	}
	status := buffer.Status()
	moved, waiting := queue.Counts()
	if status.Dropped.Markers != 20 || status.Horizon != 0 || moved != 20 || waiting != 100 {
		t.Errorf("%d have moved and %d are waiting; the status is %+v", moved, waiting, status)
	}
}

func TestWithoutADestinationSampledRecordsThatHaveToGoAreCounted(t *testing.T) {
	buffer, _, aside := newAside(t)
	aside.Queue = nil
	for range 2 {
		records := derivedRecords(trace.TraceID{1}, 60)
		for i := range records {
			records[i].Class = ring.Marker
		}
		aside.Add(records)
	}
	if left, dropped := len(aside.Records()), buffer.Status().Dropped.Markers; left != 60 || dropped != 60 {
		t.Errorf("%d are left, and %d dropped", left, dropped)
	}
}
