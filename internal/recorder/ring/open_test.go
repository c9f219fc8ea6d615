package ring

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// show opens the record with a number, which is also its place by age.
func show(b *Buffer, n, size int) *Slot {
	s := &Slot{Record: numbered(0, n, size), Since: int64(n)}
	s.Lock()
	defer s.Unlock()
	b.Show(s)
	return s
}

// showAll opens records of 500 bytes, with the numbers from 0 on.
func showAll(b *Buffer, count int) (slots []*Slot) {
	for n := range count {
		slots = append(slots, show(b, n, 500))
	}
	return slots
}

func end(b *Buffer, slots ...*Slot) {
	for _, s := range slots {
		s.Lock()
		b.Clear(s)
		s.Unlock()
	}
}

func scanWhole(t *testing.T, file []byte) *Run {
	t.Helper()
	runs, damage, err := Scan(file)
	if err != nil || len(damage) > 0 || len(runs) != 1 {
		t.Fatalf("%d runs and the damage %v: %v", len(runs), damage, err)
	}
	return runs[0]
}

// openIn returns the numbers of a recording's open records, in order.
func openIn(t *testing.T, file []byte) (numbers []int) {
	t.Helper()
	for _, r := range scanWhole(t, file).Open {
		_, n := numberOf(t, r.Payload)
		numbers = append(numbers, n)
	}
	slices.Sort(numbers)
	return numbers
}

func newMapped(c Config) (*Buffer, []byte) {
	c.Size = 1 << 20
	c.Mapped = make([]byte, c.Size)
	return New(c), c.Mapped
}

// ownRecords is how many records of 500 bytes the buffer of newMapped shows without a loan.
const ownRecords = 1 << 20 / 8 / 128 / 5

func TestAFullFileKeepsTheOldestHalfAndTheNewest(t *testing.T) {
	b, file := newMapped(Config{})
	const total = 10_000
	slots := showAll(b, total)
	shown := openIn(t, file)
	oldest := 0
	for oldest < len(shown) && shown[oldest] == oldest {
		oldest++
	}
	const newest = 250
	if len(shown) < 4*ownRecords || oldest < len(shown)/2 || shown[len(shown)-newest] != total-newest {
		t.Errorf("the file shows %d records, with the first %d, and ends in %v",
			len(shown), oldest, shown[len(shown)-newest:])
	}
	if hidden := int(b.Status().Hidden); hidden != total-len(shown) {
		t.Errorf("%d records are counted as hidden, and %d of %d are shown", hidden, len(shown), total)
	}
	runtime.KeepAlive(slots)
}

func TestTheHeartbeatShowsARecordThatHasBecomeOneOfTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, file := newMapped(Config{})
		const hung = 5000
		slots := showAll(b, 2*hung)
		end(b, slots[:hung]...)
		for n := range hung { // Newer records take the cells at once.
			slots = append(slots, show(b, 2*hung+n, 500))
		}
		before := openIn(t, file)[0]

		stop := make(chan struct{})
		time.AfterFunc(1050*time.Millisecond, func() { close(stop) })
		b.Beat(stop)
		if after := openIn(t, file)[0]; before == hung || after != hung {
			t.Errorf("the oldest in the file was %d, and is %d after a second, want %d", before, after, hung)
		}
		runtime.KeepAlive(slots)
	})
}

func TestAHiddenRecordIsFoundUntilItsSlotIsCollected(t *testing.T) {
	b := New(Config{Size: MinSize})
	const total = 3000
	slots := showAll(b, total)
	snapshot := func() (open, hidden int) {
		var file bytes.Buffer
		if err := b.Snapshot(&file, Selection{}); err != nil {
			t.Fatal(err)
		}
		run := scanWhole(t, file.Bytes())
		return len(run.Open), int(run.Status.Hidden)
	}
	runtime.GC()
	if open, hidden := snapshot(); open != total || hidden != 0 {
		t.Errorf("while all are held, a snapshot has %d records and lacks %d", open, hidden)
	}
	runtime.KeepAlive(slots)
	runtime.GC()
	if open, hidden := snapshot(); open == 0 || open > MinSize/500 || open+hidden != total {
		t.Errorf("when all are dropped, a snapshot has %d records and lacks %d", open, hidden)
	}
}

func TestHiddenRecordsAreBoundedEvenIfNoneIsCollected(t *testing.T) {
	b := New(Config{Size: MinSize})
	b.open.hidden.limit = 1000
	const total = 5000
	slots := showAll(b, total)
	found := map[int]bool{}
	b.VisitOpen(func(payload []byte) { _, n := numberOf(t, payload); found[n] = true })
	if len(found) > 1000+MinSize/500 || len(found)+int(b.Forgotten()) != total || !found[400] || !found[total-200] {
		t.Errorf("%d records are found, and %d forgotten", len(found), b.Forgotten())
	}
	end(b, slots...)
	b.VisitOpen(func([]byte) { t.Fatal("a record is open after all have ended") })
}

func TestChunksGoBackToTheRingThoughAFewRecordsStayOpen(t *testing.T) {
	b, file := newMapped(Config{})
	var stay []int
	slots := showAll(b, 1200)
	for n, s := range slots {
		if n%20 == 0 {
			stay = append(stay, n)
		} else {
			end(b, s)
		}
	}
	b.AcknowledgeOpen(0, func([]byte) bool { return true })
	lent := b.open.loans.count.Load()
	b.repayLoans()
	if left := b.open.loans.count.Load(); lent == 0 || left != 0 {
		t.Errorf("of %d chunks, %d are still lent", lent, left)
	}
	for _, r := range scanWhole(t, file).Open {
		if !r.Acks.Has(0) {
			t.Fatal("a record has lost its acknowledgement")
		}
	}
	// Neither the ended records nor the old copies of the moved ones may stay in a chunk.
	for i := range b.chunks {
		if bytes.Contains(b.chunks[i].body, numbered(0, 260, 500)[8:108]) {
			t.Fatalf("chunk %d still has the bytes of a record", i)
		}
	}
	fill(b, Span, 2)
	if got := openIn(t, file); !slices.Equal(got, stay) {
		t.Errorf("the file shows %v, want %v", got, stay)
	}
}

func TestOpenRecordsPushOutNoRecordThatADestinationAwaits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, c := range map[string]Config{
		"usual":    {Destinations: 1},
		"flight":   {Destinations: 1, Flight: true},
		"blocking": {Destinations: 1, Block: true},
	} {
		t.Run(name, func(t *testing.T) {
			b, file := newMapped(c)
			written := fill(b, Span, 0.4)
			slots := showAll(b, 3000)
			whileHalfFull := len(openIn(t, file))
			written += fill(b, Span, 0.4)
			shown := openIn(t, file)
			if got := held(b, Span); got != written {
				t.Errorf("the ring holds %d of %d spans", got, written)
			}
			if whileHalfFull < 2*ownRecords || len(shown) >= whileHalfFull || shown[50] != 50 {
				t.Errorf("the file showed %d records, and then %v", whileHalfFull, shown)
			}

			b.Reader(0).Drain(func(*Record) {})
			b.showHidden()
			if got := len(openIn(t, file)); got < 4*ownRecords {
				t.Errorf("once the spans are exported, the file shows %d records", got)
			}
			runtime.KeepAlive(slots)
		})
	}
}

func TestALedgerAcknowledgesOpenRecordsInLentChunks(t *testing.T) {
	b, data := newMapped(Config{Destinations: 2})
	showAll(b, 3*ownRecords)
	var even []Position
	for _, r := range scanWhole(t, data).Open {
		if _, n := numberOf(t, r.Payload); n%2 == 0 {
			even = append(even, r.Position)
		}
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Write(data); err != nil {
		t.Fatal(err)
	}
	if err := NewLedger(file).Acknowledge(1, even, Counts{}); err != nil {
		t.Fatal(err)
	}
	if _, err := file.ReadAt(data, 0); err != nil {
		t.Fatal(err)
	}
	open := scanWhole(t, data).Open
	for _, r := range open {
		if _, n := numberOf(t, r.Payload); r.Acks.Has(0) || r.Acks.Has(1) != (n%2 == 0) {
			t.Fatalf("record %d has the acknowledgements %b", n, r.Acks)
		}
	}
	if len(open) != 3*ownRecords {
		t.Errorf("%d records are open", len(open))
	}
}

func TestFilesWithLoansCanBeConcatenatedCompactedAndCut(t *testing.T) {
	b, file := newMapped(Config{})
	const open = 3 * ownRecords
	showAll(b, open)
	if got := len(openIn(t, slices.Concat(file, file))); got != 2*open {
		t.Errorf("two copies of a file have %d open records, want %d", got, 2*open)
	}
	compact := slices.Concat(Compact(file)...)
	if got := len(openIn(t, compact)); got != open || len(compact) > len(file)/2 {
		t.Errorf("a compact file of %d bytes has %d open records, want %d", len(compact), got, open)
	}
	runs, damage, _ := Scan(file[:len(file)/3])
	for _, r := range runs[0].Open {
		numberOf(t, r.Payload)
	}
	if got := len(runs[0].Open); got <= ownRecords || got >= open || len(damage) == 0 {
		t.Errorf("a third of the file has %d open records, and the damage %v", got, damage)
	}
}

func TestLoansRunBesideWritersReadersAndTheHeartbeat(t *testing.T) {
	for _, c := range []Config{{}, {Flight: true}, {Block: true}} {
		c.Size, c.Mapped, c.Destinations = MinSize, make([]byte, MinSize), 1
		b := New(c)
		oldest := show(b, -1, 500)
		const writers, pairs = 3, 1500
		done := writePairs(b, writers, pairs)
		var wg sync.WaitGroup
		repeat := func(step func()) {
			wg.Go(func() {
				for {
					step()
					select {
					case <-done:
						return
					default:
						runtime.Gosched()
					}
				}
			})
		}
		for range 2 {
			repeat(func() { end(b, showAll(b, 100)...) })
		}
		repeat(func() { b.showHidden(); b.repayLoans(); _ = b.Snapshot(io.Discard, Selection{}) })
		drained := drainPairs(t, b, done)
		wg.Wait()

		want := Counts{writers * pairs, writers * pairs}
		accounted := drained.Plus(b.Reader(0).Overwritten()).Plus(b.Status().Dropped)
		if accounted != want || c.Block && drained != want {
			t.Errorf("drained %v, and accounted for %v of %v", drained, accounted, want)
		}
		b.Close()
		open := scanWhole(t, c.Mapped).Open
		if len(open) != 1 || !bytes.Equal(open[0].Payload, oldest.Record) || b.open.loans.count.Load() != 0 {
			t.Errorf("in the end %d records are open, and %d chunks lent", len(open), b.open.loans.count.Load())
		}
	}
}
