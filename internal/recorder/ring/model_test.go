package ring

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

// A model is the ring of a single writer, kept plainly: a queue of chunks that loses its oldest. It takes the number
// and size of the chunks from the buffer, and when one is lent or repaid. All else is from docs/recording-format.md.
type model struct {
	maxChunks, chunkRoom, largestWhole, largest int

	// hasIdleReader says that a destination reads nothing, and so awaits every record.
	hasIdleReader bool
	lastSequence  uint64
	// lent counts the chunks that the open region has now, and recalled those that the ring took from it.
	lent, recalled int

	chunks  []*modelChunk
	records []*modelRecord // All that were stored and are not wholly overwritten, oldest first.

	written, dropped, overwritten Counts
	// gone has the records whose last fragment is overwritten.
	gone []*modelRecord
}

type modelChunk struct {
	sequence uint64
	used     int
	drained  bool
	// parts has a record once for each of its fragments in the chunk.
	parts []*modelRecord
}

type modelRecord struct {
	payload  []byte
	class    Class
	sequence uint64 // With offset, the position of the last fragment.
	offset   uint32
	// broken says that a fragment is overwritten.
	broken bool
	// drained says that a drain has visited the record, or counted it as broken.
	drained, acknowledged bool
}

func countsOf(class Class) Counts {
	return map[Class]Counts{Span: {Spans: 1}, Marker: {Markers: 1}}[class]
}

func (m *model) drop(class Class) {
	m.written = m.written.Plus(countsOf(class))
	m.dropped = m.dropped.Plus(countsOf(class))
}

// write reports whether the record is stored.
func (m *model) write(class Class, payload []byte) bool {
	if len(payload) > m.largest {
		m.drop(class)
		return false
	}
	m.written = m.written.Plus(countsOf(class))
	r := &modelRecord{payload: payload, class: class}
	if len(payload) <= m.largestWhole {
		m.store(r, len(payload))
	} else {
		for data := range slices.Chunk(payload, m.largestWhole-16) {
			m.store(r, 16+len(data))
		}
	}
	m.records = append(m.records, r)
	return true
}

func (m *model) fits(size int) bool {
	return len(m.chunks) > 0 && m.chunks[len(m.chunks)-1].used+4+size <= m.chunkRoom
}

func (m *model) store(r *modelRecord, size int) {
	if !m.fits(size) {
		m.beginChunk()
	}
	c := m.chunks[len(m.chunks)-1]
	r.sequence, r.offset = c.sequence, uint32(c.used)
	c.used += 4 + size
	c.drained = false
	c.parts = append(c.parts, r)
}

func (m *model) isFull() bool { return len(m.chunks)+m.lent == m.maxChunks }

func (m *model) awaitsOldest() bool { return m.hasIdleReader || !m.chunks[0].drained }

func (m *model) beginChunk() {
	switch {
	case !m.isFull():
	case m.lent > 0 && m.awaitsOldest():
		m.lent--
		m.recalled++
	default:
		m.loseOldest()
	}
	m.lastSequence++
	m.chunks = append(m.chunks, &modelChunk{sequence: m.lastSequence})
}

// canLend keeps 8 chunks, which is more than an eighth of the smallest ring.
func (m *model) canLend() bool { return m.maxChunks-m.lent > 8 && (!m.isFull() || !m.awaitsOldest()) }

func (m *model) lend() {
	if m.isFull() {
		m.loseOldest()
	}
	m.lastSequence++
	m.lent++
}

func (m *model) loseOldest() {
	oldest := m.chunks[0]
	m.chunks = m.chunks[1:]
	for _, r := range oldest.parts {
		r.broken = true
	}
	for len(m.records) > 0 && m.records[0].sequence == oldest.sequence {
		if !m.records[0].drained {
			m.overwritten = m.overwritten.Plus(countsOf(m.records[0].class))
		}
		m.gone = append(m.gone, m.records[0])
		m.records = m.records[1:]
	}
}

// whole returns the records that the ring holds whole, and that want accepts.
func (m *model) whole(want func(*modelRecord) bool) []*modelRecord {
	return slices.DeleteFunc(slices.Clone(m.records), func(r *modelRecord) bool { return r.broken || !want(r) })
}

func everyRecord(*modelRecord) bool { return true }

// A trial does the same random steps to a buffer and to its model.
type trial struct {
	index *Index
	*testing.T
	random      *rand.Rand
	buffer      *Buffer
	reader      *Reader
	destination int
	file        []byte // nil for a buffer on the heap
	model       model
	// shared says that the writer has no chunk of its own.
	shared bool

	payloads    int
	definitions [][]byte
	slots       []modelSlot
	// records counts the open records that were begun, and hidden those that were ever hidden.
	records, hidden uint64
	// shownAgain counts the times that the heartbeat showed a record, and repaid the chunks that it gave back.
	shownAgain, repaid int
	// unacknowledged has the drained records that the backend has not answered, overwritten ones too.
	unacknowledged []drainedRecord
}

type drainedRecord struct {
	position Position
	record   *modelRecord
}

func TestRandomStepsAgreeWithAPlainModel(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var lost Counts
	var hidden, shownAgain, recalled, repaid int
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr := newTrial(t, seed)
			steps := []func(){
				tr.writeBurst, tr.writeBurst, tr.writeBurst, tr.define,
				tr.changeSlots, tr.changeSlots, tr.beat,
				tr.drain, tr.acknowledge, tr.visit, tr.snapshot, tr.scanFile,
			}
			for range 240 {
				steps[tr.random.IntN(len(steps))]()
				tr.checkStatus("the buffer", tr.buffer.Status(), tr.file != nil)
			}
			tr.drain()
			if got := tr.buffer.Written(); got != tr.model.written {
				t.Errorf("written: got %v, want %v", got, tr.model.written)
			}
			lost = lost.Plus(tr.model.overwritten)
			hidden += int(tr.hidden)
			shownAgain += tr.shownAgain
			recalled += tr.model.recalled
			repaid += tr.repaid
		})
	}
	if !t.Failed() && (lost.Spans == 0 || lost.Markers == 0 || min(hidden, shownAgain, recalled, repaid) == 0) {
		t.Errorf("the steps overwrote %v, hid %d, showed %d again, recalled %d and repaid %d, so they test too little",
			lost, hidden, shownAgain, recalled, repaid)
	}
}

func newTrial(t *testing.T, seed uint64) *trial {
	tr := &trial{T: t, random: rand.New(rand.NewPCG(seed, 0)), shared: seed%3 == 2}
	if seed%4 != 3 {
		tr.file = make([]byte, MinSize)
	}
	// The model follows one destination. The others read nothing, and must not matter.
	destinations := pick(tr, 1, 3)
	b := New(Config{Size: MinSize, Mapped: tr.file, Destinations: destinations})
	tr.destination = destinations - 1
	tr.reader = b.Reader(tr.destination)
	tr.index = NewIndex(tr.reader)
	if tr.shared {
		b.current = [2][]*chunk{}
	}
	tr.buffer = b
	tr.model = model{
		maxChunks: len(b.chunks), chunkRoom: len(b.chunks[0].body), largestWhole: b.largestWhole, largest: b.Largest(),
		hasIdleReader: destinations > 1,
	}
	tr.slots = make([]modelSlot, pick(tr, 3, 30, 120))
	return tr
}

func pick[T any](tr *trial, from ...T) T { return from[tr.random.IntN(len(from))] }

// payload returns bytes that no other call returns, and that differ from place to place.
func (tr *trial) payload(size int) []byte {
	tr.payloads++
	payload := le.AppendUint32(make([]byte, 0, size+4), uint32(tr.payloads))
	for len(payload) < size {
		payload = le.AppendUint32(payload, tr.random.Uint32())
	}
	return payload[:size]
}

// recordSize favors small records, and the sizes at which the buffer acts differently.
func (tr *trial) recordSize() int {
	m := &tr.model
	switch tr.random.IntN(16) {
	case 0:
		twoFragments := 2 * (m.largestWhole - 16)
		return pick(tr, MinPayload, m.largestWhole, m.largestWhole+1, twoFragments, twoFragments+1)
	case 1:
		return pick(tr, m.largest, m.largest+1, MinPayload+tr.random.IntN(m.largest))
	default:
		return MinPayload + tr.random.IntN(200)
	}
}

func (tr *trial) writeBurst() {
	recalledBefore := tr.model.recalled
	defer func() { tr.checkRecall(tr.model.recalled > recalledBefore) }()
	for range pick(tr, 1, 5, 20, 100) {
		class := pick(tr, Note, Marker, Span, Unsampled)
		payload := tr.payload(tr.recordSize())
		switch way := tr.random.IntN(20); {
		case way == 0:
			tr.buffer.Drop(class)
			tr.model.drop(class)
		case way < 8 && len(payload) <= tr.model.largestWhole:
			want := !tr.shared && tr.model.fits(len(payload))
			if got := tr.buffer.TryWrite(class, payload); got != want {
				tr.Fatalf("TryWrite of %d bytes reports %t", len(payload), got)
			}
			if want {
				tr.model.write(class, payload)
			}
		default:
			if got := tr.buffer.Write(class, payload); got != tr.model.write(class, payload) {
				tr.Fatalf("Write of %d bytes reports %t", len(payload), got)
			}
		}
	}
}

func (tr *trial) define() {
	definition := tr.payload(MinPayload + tr.random.IntN(100))
	tr.buffer.Define(definition)
	tr.definitions = append(tr.definitions, definition)
}

// collect returns copies of the records that a method visits.
func collect(method func(visit func(Record))) (records []Record) {
	method(func(r Record) {
		r.Payload = slices.Clone(r.Payload)
		records = append(records, r)
	})
	return records
}

func byPosition(a, b Record) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Offset, b.Offset))
}

func isSpanClass(class Class) bool { return class == Span || class == Unsampled }

func (tr *trial) drain() {
	got := collect(drainOf(tr.reader))
	for _, r := range got {
		tr.index.Add(&r, keyOf(r.Payload))
	}
	tr.checkDrainOrder(got)
	slices.SortFunc(got, byPosition)
	want := tr.model.whole(func(r *modelRecord) bool { return !r.drained })
	tr.checkRecords("Drain", got, want, false)
	for i, r := range want {
		tr.unacknowledged = append(tr.unacknowledged, drainedRecord{got[i].Position, r})
	}
	for _, r := range tr.model.records {
		if r.broken && !r.drained {
			tr.model.overwritten = tr.model.overwritten.Plus(countsOf(r.class))
		}
		r.drained = true
	}
	for _, c := range tr.model.chunks {
		c.drained = true
	}

	// A record that lost a fragment is counted by the end of the drain, or by later calls.
	if tr.random.IntN(4) == 0 {
		tr.reader.EndDrain()
		return
	}
	for range 2 {
		tr.checkRecords("Drain with nothing new", collect(drainOf(tr.reader)), nil, false)
	}
}

// checkDrainOrder allows only one thing out of order: a span may come after later records that are no spans.
func (tr *trial) checkDrainOrder(records []Record) {
	var lastSpan, lastOther Record
	for _, r := range records {
		if byPosition(r, lastSpan) <= 0 || !isSpanClass(r.Class) && byPosition(r, lastOther) <= 0 {
			tr.Fatalf("Drain visits %v after the span at %v and the record at %v",
				r.Position, lastSpan.Position, lastOther.Position)
		}
		if isSpanClass(r.Class) {
			lastSpan = r
		} else {
			lastOther = r
		}
	}
}

func (tr *trial) acknowledge() {
	var positions []Position
	var left []drainedRecord
	for _, d := range tr.unacknowledged {
		if tr.random.IntN(2) == 0 {
			left = append(left, d)
			continue
		}
		positions = append(positions, d.position)
		d.record.acknowledged = true
	}
	tr.buffer.Acknowledge(tr.destination, positions, Counts{})
	tr.unacknowledged = left
}

func (tr *trial) visit() {
	all := slices.SortedFunc(slices.Values(collect(tr.buffer.Visit)), byPosition)
	tr.checkRecords("Visit", all, tr.model.whole(everyRecord), true)

	key := keyOf([]byte{byte(tr.random.Uint32())})
	found := collect(func(visit func(Record)) { tr.index.Revisit([]uint32{key}, visit) })
	found = slices.DeleteFunc(found, func(r Record) bool { return keyOf(r.Payload) != key })
	slices.SortFunc(found, byPosition)
	hasKey := func(r *modelRecord) bool { return r.drained && keyOf(r.payload) == key }
	tr.checkRecords("Revisit", found, tr.model.whole(hasKey), true)
}

// keyOf gives keys that agree in their low bits, as only some do.
func keyOf(payload []byte) uint32 { return uint32(payload[0]%4)<<16 | uint32(payload[0]/4%2) }

func (tr *trial) snapshot() {
	var selection Selection
	keep := func([]byte) bool { return true }
	if tr.random.IntN(2) == 0 {
		keep = func(payload []byte) bool { return payload[0]%3 != 0 }
		selection.Keep = func(payload []byte, _ bool) bool { return keep(payload) }
	}
	var file bytes.Buffer
	if err := tr.buffer.Snapshot(&file, selection); err != nil {
		tr.Fatal(err)
	}
	run := tr.scan("a snapshot", file.Bytes())
	got := collect(func(visit func(Record)) { run.Visit(visit) })
	tr.checkRecords("a snapshot", got, tr.model.whole(func(r *modelRecord) bool { return keep(r.payload) }), false)
	tr.checkOpen("a snapshot", payloadsOf(run.Open), func(s *modelSlot) bool { return keep(s.record) })
}

func (tr *trial) scanFile() {
	if tr.file == nil {
		return
	}
	tr.buffer.Publish()
	run := tr.scan("the mapped file", tr.file)
	var broken, wantBroken Counts
	got := collect(func(visit func(Record)) { broken = run.Visit(visit) })
	tr.checkRecords("the mapped file", got, tr.model.whole(everyRecord), true)
	tr.checkOpen("the mapped file", payloadsOf(run.Open), func(s *modelSlot) bool { return !s.missing })
	for _, r := range tr.model.records {
		if r.broken && (tr.destination != 0 || !r.acknowledged) {
			wantBroken = wantBroken.Plus(countsOf(r.class))
		}
	}
	if broken != wantBroken {
		tr.Fatalf("the mapped file has %v that lack a fragment, want %v", broken, wantBroken)
	}
}

// scan returns a recording's one run, and checks what is not a record of the ring or an open one.
func (tr *trial) scan(what string, file []byte) *Run {
	runs, damage, err := Scan(file)
	if err != nil || len(damage) > 0 || len(runs) != 1 {
		tr.Fatalf("%s has %d runs and the damage %v: %v", what, len(runs), damage, err)
	}
	run := runs[0]
	if run.ID != tr.buffer.Run() || run.Status.Size != uint64(len(file)) {
		tr.Fatalf("%s of %d bytes is run %x of %d bytes", what, len(file), run.ID, run.Status.Size)
	}
	if !slices.EqualFunc(run.Definitions, tr.definitions, bytes.Equal) {
		tr.Fatalf("%s has the definitions %x, want %x", what, run.Definitions, tr.definitions)
	}
	tr.checkStatus(what, run.Status, run.Mapped)
	return run
}

func (tr *trial) checkStatus(what string, got Status, isMapped bool) {
	m := &tr.model
	var hidden uint64 // The trial drops no slot, so only a file lacks records.
	if isMapped {
		hidden = tr.hidden
	}
	var unacknowledged Counts
	for _, r := range m.gone {
		if !r.acknowledged {
			unacknowledged = unacknowledged.Plus(countsOf(r.class))
		}
	}
	isRight := got.Overwritten(tr.destination) == unacknowledged && got.Dropped == m.dropped
	if !isRight || got.Hidden != hidden || got.Undefined != 0 {
		tr.Fatalf("%s has %+v, want %v overwritten, %v dropped and %d hidden",
			what, got, unacknowledged, m.dropped, hidden)
	}
	if got := tr.reader.Overwritten(); got != m.overwritten {
		tr.Fatalf("the reader has missed %v, want %v", got, m.overwritten)
	}
}

func payloadsOf(records []Record) (payloads [][]byte) {
	for _, r := range records {
		payloads = append(payloads, r.Payload)
	}
	return payloads
}

func (tr *trial) checkRecords(what string, got []Record, want []*modelRecord, withAcks bool) {
	if len(got) != len(want) {
		tr.Fatalf("%s gives %d records, want %d", what, len(got), len(want))
	}
	for i, g := range got {
		w := want[i]
		var wantAcks Acks
		if withAcks && w.acknowledged {
			wantAcks = 1 << tr.destination
		}
		switch {
		case g.Sequence != w.sequence || g.Offset != w.offset:
			tr.Fatalf("%s: record %d is at %v, want %d and %d", what, i, g.Position, w.sequence, w.offset)
		case g.Class != w.class || !bytes.Equal(g.Payload, w.payload):
			tr.Fatalf("%s: the record at %v is not the one that was written", what, g.Position)
		case g.Acks != wantAcks:
			tr.Fatalf("%s: the record at %v has the acknowledgements %b", what, g.Position, g.Acks)
		}
	}
}

func drainOf(reader *Reader) func(visit func(Record)) {
	return func(visit func(Record)) { reader.Drain(func(r *Record) { visit(*r) }) }
}
