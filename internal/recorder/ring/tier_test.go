package ring

import (
	"runtime"
	"testing"
)

func newFlightBuffer(t *testing.T) *Buffer {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	return New(Config{Size: 1 << 20, Destinations: 1, Flight: true})
}

// fill writes records of a class that take so many times the ring's size.
func fill(b *Buffer, class Class, rings float64) (records int) {
	const size = 200
	records = int(rings * float64(len(b.chunks)*(len(b.chunks[0].body)/(size+frameSize))))
	for range records {
		b.Write(class, make([]byte, size))
	}
	return records
}

func held(b *Buffer, class Class) (records int) {
	b.Visit(func(r Record) {
		if r.Class == class {
			records++
		}
	})
	return records
}

func TestUnsampledRecordsPushOutNoSampledOneThatWaits(t *testing.T) {
	b := newFlightBuffer(t)
	sampled := 0
	for range 8 {
		fill(b, Unsampled, 2)
		sampled += fill(b, Span, 0.1)
	}
	fill(b, Unsampled, 2)
	if got := held(b, Span); got != sampled || held(b, Unsampled) == 0 {
		t.Errorf("holds %d of %d sampled records, and %d unsampled ones", got, sampled, held(b, Unsampled))
	}
}

func TestDrainedRecordsWaitOnlyWhileTheirReaderIsBusy(t *testing.T) {
	b := newFlightBuffer(t)
	reader := b.Reader(0)
	sampled := fill(b, Span, 0.8)
	reader.Drain(func(*Record) {})
	reader.SetBusy(true)
	fill(b, Unsampled, 2)
	whileBusy := held(b, Span)
	reader.SetBusy(false)
	fill(b, Unsampled, 2)
	if afterwards := held(b, Span); whileBusy != sampled || afterwards > sampled/4 {
		t.Errorf("of %d sampled records it held %d while busy, and %d afterwards", sampled, whileBusy, afterwards)
	}
}

func TestUnsampledRecordsKeepAnEighthOfTheRing(t *testing.T) {
	b := newFlightBuffer(t)
	unsampled := fill(b, Unsampled, 0.1)
	fill(b, Span, 3)
	if got := held(b, Unsampled); got != unsampled || b.Status().Dropped != (Counts{}) {
		t.Errorf("holds %d of %d unsampled records, and dropped %v", got, unsampled, b.Status().Dropped)
	}
}
