package keepprocessor

import "github.com/spanmark/spanmark/internal/recorder/ring"

// A textTable gives ids to the parts of origins, so that a span's record need not repeat them.
//
// The texts are records of the ring too, which bounds their memory and lets a later run read
// them. The ring overwrites its oldest records first, so a text has to be written before its
// first span, in case of a kill, and again after its last. For that the writing is cut into
// periods of an eighth of the ring, and the end of each repeats the texts that it has used.
type textTable struct {
	// write adds a record to the ring.
	write func(ring.Class, []byte)

	byText map[string]*textEntry
	byID   map[uint64]string
	lastID uint64
	// period counts from 1.
	period int
	// last has the parts of the period's last origin. It saves hashing a large resource for each span.
	last [4]lastText
}

type lastText struct {
	text  string
	entry *textEntry
}

// A textEntry has the last periods in which a span used a text, and in which the text was written.
type textEntry struct {
	id                uint64
	usedIn, writtenIn int
}

const (
	periodsPerRing = 8
	// rememberedPeriods is when a text's last span has surely been overwritten. The margin is
	// for the texts that count toward one period, and were written before it.
	rememberedPeriods = periodsPerRing + 2
)

func newTextTable(write func(ring.Class, []byte)) *textTable {
	return &textTable{write: write, byText: map[string]*textEntry{}, byID: map[uint64]string{}, period: 1}
}

// use returns the ids for a span that is written next. size is what the end of the period
// now has to write more.
func (t *textTable) use(o *origin) (ids textIDs, size int) {
	for i, text := range o.texts() {
		if text == "" {
			continue
		}
		entry := t.last[i].entry
		if text != t.last[i].text {
			entry = t.entryOf(text)
		}
		t.last[i] = lastText{text, entry}
		ids[i] = entry.id
		if entry.writtenIn < t.period {
			t.writeText(entry, text)
		}
		if entry.usedIn < t.period {
			entry.usedIn = t.period
			size += textHeadSize + len(text)
		}
	}
	return ids, size
}

func (t *textTable) entryOf(text string) *textEntry {
	entry := t.byText[text]
	if entry == nil {
		t.lastID++
		entry = &textEntry{id: t.lastID}
		t.byText[text], t.byID[entry.id] = entry, text
	}
	return entry
}

func (t *textTable) writeText(entry *textEntry, text string) {
	t.write(ring.Note, appendTextRecord(nil, entry.id, text))
	entry.writtenIn = t.period
}

// endPeriod repeats the texts that were used, and forgets those whose spans are gone.
func (t *textTable) endPeriod() {
	ended := t.period
	t.period++
	clear(t.last[:])
	for text, entry := range t.byText {
		switch {
		case entry.usedIn == ended:
			t.writeText(entry, text)
		case ended-entry.usedIn >= rememberedPeriods:
			delete(t.byText, text)
			delete(t.byID, entry.id)
		}
	}
}
