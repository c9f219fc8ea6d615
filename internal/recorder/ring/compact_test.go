package ring

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// endedFile returns a mapped file with records, definitions and open records of any size,
// and with some acknowledgements.
func endedFile(random *rand.Rand, records int) []byte {
	file, destinations := make([]byte, 1<<20), random.IntN(MaxTracked+1)
	b := New(Config{Size: len(file), Mapped: file, Destinations: destinations})
	for n := range records {
		b.Write(Span, numbered(0, n, random.IntN(1<<random.IntN(14))))
	}
	for n := range min(records, 20) {
		b.Define(numbered(1, n, random.IntN(100)))
		s := &Slot{Record: numbered(2, n, random.IntN(1000))}
		s.Lock()
		b.Show(s)
		if random.IntN(2) == 0 {
			b.Discard(s)
		}
		s.Unlock()
	}
	for destination := range max(destinations, 1) {
		var taken []Position
		b.Visit(func(r Record) {
			if random.IntN(2) == 0 {
				taken = append(taken, r.Position)
			}
		})
		b.Acknowledge(destination, taken, Counts{})
		b.AcknowledgeOpen(destination, func([]byte) bool { return random.IntN(2) == 0 })
	}
	return file
}

func wholeRun(t *testing.T, file []byte) *Run {
	t.Helper()
	runs, damage, err := Scan(file)
	if err != nil || len(damage) > 0 || len(runs) != 1 || !runs[0].Mapped {
		t.Fatalf("the file has %d runs: %v, %v", len(runs), damage, err)
	}
	return runs[0]
}

func recordsOf(run *Run) []Record {
	records := slices.Clone(run.Open)
	run.Visit(func(r Record) { records = append(records, r) })
	return records
}

// contentOf gives all that a reader learns of a run, but for its size.
func contentOf(run *Run) []string {
	status := run.Status
	status.Size = 0
	lines := []string{fmt.Sprintf("%x %+v %q", run.ID, status, run.Definitions)}
	for _, r := range recordsOf(run) {
		lines = append(lines, fmt.Sprintf("%d %d %d %08b %s", r.Sequence, r.Offset, r.Class, r.Acks, r.Payload))
	}
	return lines
}

func TestACompactFileHasTheSameContentAndLittleElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	for _, records := range slices.Repeat([]int{0, 1, 30, 300, 3000}, 8) {
		file := endedFile(random, records)
		before := wholeRun(t, file)
		compact := bytes.Join(Compact(file), nil)
		after := wholeRun(t, compact)
		if !slices.Equal(contentOf(after), contentOf(before)) || after.Status.Size != uint64(len(compact)) {
			t.Fatalf("%d records changed; %d bytes have the status %+v", records, len(compact), after.Status)
		}
		held := 0
		for _, r := range recordsOf(before) {
			held += len(r.Payload)
		}
		// Eight bitmaps take a sixteenth, and each open record may leave cells unused.
		if most := held*5/4 + min(records, 20)*1500 + 2000; len(compact) > most {
			t.Errorf("%d bytes of records take %d, want at most %d", held, len(compact), most)
		}
		if again := Compact(compact).Size(); again != len(compact) {
			t.Errorf("%d bytes became %d the second time", len(compact), again)
		}
	}
}

func TestACompactFileTakesAcknowledgements(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 6))
	for range 8 {
		var results [2][]string
		file := endedFile(random, 100)
		for i, data := range [][]byte{file, bytes.Join(Compact(file), nil)} {
			run := wholeRun(t, data)
			var all []Position
			for _, r := range recordsOf(run) {
				all = append(all, r.Position)
			}
			last := max(run.Status.Destinations, 1) - 1
			if err := NewLedger(bytesFile(data)).Acknowledge(last, all, Counts{Spans: 1}); err != nil {
				t.Fatal(err)
			}
			results[i] = contentOf(wholeRun(t, data))
		}
		if !slices.Equal(results[0], results[1]) {
			t.Fatal("the same acknowledgements gave the compact file another content")
		}
	}
}

type bytesFile []byte

func (f bytesFile) ReadAt(p []byte, at int64) (int, error)  { return copy(p, f[at:]), nil }
func (f bytesFile) WriteAt(p []byte, at int64) (int, error) { return copy(f[at:], p), nil }

func TestACompactFileKeepsTheReportOfACrashWithoutItsZeros(t *testing.T) {
	for _, report := range []string{"", "panic: on purpose\n"} {
		file := make([]byte, MinSize)
		b := New(Config{Size: len(file), Mapped: file})
		tail := append(b.CrashHead(7, HidesStacks), report...)
		compact := bytes.Join(Compact(slices.Concat(file, tail, make([]byte, 1000))), nil)
		if got := compact[wholeRun(t, compact).Status.Size:]; !bytes.Equal(got, tail) {
			t.Errorf("the run is followed by %q, want %q", got, tail)
		}
	}
}

func TestALentChunkAndAllCellsAreKeptAsTheyAre(t *testing.T) {
	file := make([]byte, MinSize)
	b := New(Config{Size: len(file), Mapped: file})
	lent := b.chunks[3].block
	le.PutUint64(lent[atSequence:], 1<<63|5000)
	// A gap is less than a cell and no record, so the chunk is whole however it is read.
	lent.setUsed(frameSize)
	le.PutUint32(lent.body(), frameOf(gapBit, 0))

	compact := bytes.Join(Compact(file), nil)
	if !bytes.HasSuffix(compact, lent) || len(compact) < len(b.open.mapped)+len(lent) {
		t.Errorf("%d bytes lack the chunk or the cells", len(compact))
	}
}

func version1File(t *testing.T) []byte {
	packed, err := os.ReadFile("../../format/recording/testdata/version1-mapped.spanmark.gz")
	if err != nil {
		t.Fatal(err)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	file, err := io.ReadAll(unpacker)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestOnlyAWholeMappedFileOfThisVersionIsCompacted(t *testing.T) {
	file := endedFile(rand.New(rand.NewPCG(3, 6)), 100)
	var snapshot bytes.Buffer
	if err := New(Config{Size: MinSize}).Snapshot(&snapshot, Selection{}); err != nil {
		t.Fatal(err)
	}
	flipped := slices.Clone(file)
	flipped[statusBlockSize+atExtent]++
	refused := map[string][]byte{
		"nothing": nil, "zeros": make([]byte, MinSize), "a cut file": file[:len(file)-1], "a flipped bit": flipped,
		"a snapshot": snapshot.Bytes(), "a run twice": slices.Concat(file, file),
		"two runs": slices.Concat(file, snapshot.Bytes()), "version 1": version1File(t),
	}
	for name, data := range refused {
		if Compact(data) != nil {
			t.Errorf("%s was compacted", name)
		}
	}
}
