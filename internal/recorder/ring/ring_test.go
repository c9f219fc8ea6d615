package ring

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"
	"testing"
	"time"
)

// numbered returns a payload that says which it is, and that damage would change.
func numbered(writer, n, size int) []byte {
	payload := bytes.Repeat([]byte{byte(n)}, max(size, MinPayload))
	le.PutUint32(payload, uint32(writer))
	le.PutUint32(payload[4:], uint32(n))
	return payload
}

func numberOf(t *testing.T, payload []byte) (writer, n int) {
	t.Helper()
	writer, n = int(le.Uint32(payload)), int(le.Uint32(payload[4:]))
	if !bytes.Equal(payload, numbered(writer, n, len(payload))) {
		t.Fatalf("record %d of writer %d is torn", n, writer)
	}
	return writer, n
}

// writePairs has several goroutines write a marker and then a span, again and
// again. It closes the channel when they are done.
func writePairs(b *Buffer, writers, pairs int) <-chan struct{} {
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for n := range pairs {
				size := n % 200
				if n%500 == 0 {
					size = 5000 // It takes fragments.
				}
				b.Write(Marker, numbered(w, n, size))
				b.Write(Span, numbered(w, n, size))
			}
		})
	}
	done := make(chan struct{})
	go func() {
		wg.Wait()
		close(done)
	}()
	return done
}

// drainPairs drains what writePairs writes until it is done, and counts the records.
func drainPairs(t *testing.T, b *Buffer, done <-chan struct{}) (drained Counts) {
	type key struct {
		class     Class
		writer, n int
	}
	seen := map[key]bool{}
	visit := func(r Record) {
		w, n := numberOf(t, r.Payload)
		if seen[key{r.Class, w, n}] || r.Class == Marker && seen[key{Span, w, n}] {
			t.Fatalf("record %d of writer %d came twice, or after the span that followed it", n, w)
		}
		seen[key{r.Class, w, n}] = true
		drained = drained.Plus(countsOf(r.Class))
	}
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-b.Reader(0).Due():
		}
		drainOf(b.Reader(0))(visit)
	}
	b.Reader(0).EndDrain()
	return drained
}

func TestEachRecordIsDrainedOnceOrCounted(t *testing.T) {
	for _, block := range []bool{false, true} {
		const writers, pairs = 6, 3000
		b := New(Config{Size: MinSize, Destinations: 1, Block: block})
		drained := drainPairs(t, b, writePairs(b, writers, pairs))
		status, want := b.Status(), Counts{writers * pairs, writers * pairs}
		accounted := drained.Plus(b.Reader(0).Overwritten()).Plus(status.Dropped)
		if b.Written() != want || accounted != want || block && drained != want {
			t.Errorf("blocking %t: wrote %v, drained %v; %+v", block, b.Written(), drained, status)
		}
	}
}

func TestTheNewestRecordsAreTheOnesKept(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b := New(Config{Size: MinSize})
	const total = 10_000
	for n := range total {
		b.Write(Span, numbered(0, n, 60))
	}
	kept := map[int]bool{}
	b.Visit(func(r Record) { _, n := numberOf(t, r.Payload); kept[n] = true })
	lost := int(b.Status().Recycled.Spans)
	for n := range total {
		if kept[n] != (n >= lost) {
			t.Fatalf("record %d: kept is %t, with %d overwritten", n, kept[n], lost)
		}
	}
}

func TestGOMAXPROCSCanGrow(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b := New(Config{Size: 4 << 20})
	runtime.GOMAXPROCS(16)
	var wg sync.WaitGroup
	for w := range 32 {
		wg.Go(func() {
			for n := range 200 {
				b.Write(Span, numbered(w, n, 20))
				runtime.Gosched()
			}
		})
	}
	wg.Wait()
	kept := 0
	b.Visit(func(Record) { kept++ })
	if kept != 32*200 {
		t.Errorf("kept %d records of %d", kept, 32*200)
	}
}

func TestMorePsThanChunksLoseNothing(t *testing.T) {
	b := New(Config{Size: MinSize, Destinations: 1, Block: true})
	b.current = [2][]*chunk{} // As if every writer ran on a P past those that get a chunk.
	var wg sync.WaitGroup
	for w := range 8 {
		wg.Go(func() {
			for n := range 1000 {
				b.Write(Span, numbered(w, n, 100))
			}
		})
	}
	for read := 0; read < 8*1000 && b.Status().Dropped.Spans == 0; runtime.Gosched() {
		b.Reader(0).Drain(func(r *Record) { numberOf(t, r.Payload); read++ })
	}
	wg.Wait()
	if s := b.Status(); s.Dropped.Spans+b.Reader(0).Overwritten().Spans != 0 {
		t.Errorf("%+v", s)
	}
}

func TestAWriterWithNoFreeChunkDropsAndCounts(t *testing.T) {
	b := New(Config{Size: MinSize})
	for i := range b.chunks {
		b.chunks[i].mu.Lock()
	}
	wroteSmall := b.Write(Marker, numbered(0, 0, 0))
	wroteTooLarge := b.Write(Span, make([]byte, b.Largest()+1))
	if wroteSmall || wroteTooLarge || b.Status().Dropped != (Counts{1, 1}) {
		t.Errorf("dropped %v, want one of each", b.Status().Dropped)
	}
}

func TestCloseReleasesBlockedWritersAndSnapshotsDoNotWaitForThem(t *testing.T) {
	b := New(Config{Size: MinSize, Destinations: 1, Block: true})
	var wg sync.WaitGroup
	for w := range 100 {
		wg.Go(func() {
			for n := range 100 {
				b.Write(Span, numbered(w, n, 100))
			}
		})
	}
	time.Sleep(20 * time.Millisecond)
	if err := b.Snapshot(io.Discard, Selection{}); err != nil || b.Status().Recycled.Spans != 0 {
		t.Errorf("before Close: %v, %+v", err, b.Status())
	}
	b.Close()
	wg.Wait()
	if got := b.Written().Spans; got != 100*100 {
		t.Errorf("%d spans are accounted for", got)
	}
}

func TestAFullDictionaryIsCountedAndSnapshotsHaveAll(t *testing.T) {
	file := make([]byte, MinSize)
	b := New(Config{Size: MinSize, Mapped: file})
	for n := range 100 {
		b.Define(numbered(0, n, 1000))
	}
	b.Publish()
	var snapshot bytes.Buffer
	err := b.Snapshot(&snapshot, Selection{})
	runs, damage, scanErr := Scan(append(file, snapshot.Bytes()...))
	if err = errors.Join(err, scanErr); err != nil || len(damage) > 0 {
		t.Fatal(err, damage)
	}
	// The two are one run, so its definitions are those of both.
	if undefined := int(runs[0].Status.Undefined); undefined == 0 || len(runs[0].Definitions) != 200-undefined {
		t.Errorf("%d definitions, and %d left out of the file", len(runs[0].Definitions), undefined)
	}
}

func TestHeadersThatAllClaimTheRestTakeLinearWork(t *testing.T) {
	const headers = 200_000
	file := make([]byte, headers*headerSize)
	for at := 0; at < len(file); at += headerSize {
		b := newBlock(file[at:], KindChunk, 1, 0)
		b.setUsed(len(b) - headerSize)
		le.PutUint32(b[atChecksum:], 1)
	}
	if _, damage, _ := Scan(file); len(damage) > 10 {
		t.Errorf("checksummed the file %d times", len(damage))
	}
}

func TestALaterVersionIsRefusedByName(t *testing.T) {
	b := block(appendBlock(nil, KindChunk, 1, 1, nil))
	b[atVersion] = Version + 1
	le.PutUint32(b[atHeaderChecksum:], b.headerChecksum())
	_, _, err := Scan(b)
	if v, ok := errors.AsType[*VersionError](err); !ok || v.Version != Version+1 {
		t.Errorf("got %v", err)
	}
}

func TestASerialBufferHoldsJustItsLatestRecordsWhicheverPWroteThem(t *testing.T) {
	const size, records = 1 << 20, 20_000
	mapped := make([]byte, size)
	b := New(Config{Size: size, Mapped: mapped, Destinations: 1, Serial: true})
	for n := range records {
		var writer sync.WaitGroup
		writer.Go(func() { b.Write(Span, numbered(0, n, 200)) })
		writer.Wait()
	}
	runs, damage, err := Scan(mapped)
	if err != nil || len(damage) > 0 {
		t.Fatal(err, damage)
	}
	first := int(b.Status().Recycled.Spans)
	next := first
	runs[0].Visit(func(r Record) {
		if _, n := numberOf(t, r.Payload); n != next {
			t.Fatalf("record %d stands where %d should", n, next)
		}
		next++
	})
	if held := (next - first) * 200; next != records || held < size*85/100 {
		t.Errorf("the ring holds records %d to %d of %d, in %d bytes of %d", first, next, records, held, size)
	}
}

// BenchmarkWriteAndUnlock is a span's end, in a ring that is too large for the CPU's caches. The
// purego build tag leaves out the prefetch.
func BenchmarkWriteAndUnlock(b *testing.B) {
	buffer, payload := New(Config{Size: 256 << 20}), make([]byte, 400)
	var slot Slot
	for b.Loop() {
		slot.Lock()
		buffer.Write(Span, payload)
		slot.Unlock()
	}
}
