package record_test

import (
	"slices"
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// encode returns a marker record. It panics if Put and Size disagree.
func encode(head record.MarkerHead, texts *record.Texts, fields ...[]byte) record.Marker {
	m := make([]byte, head.Size(texts))
	if rest := head.Put(m, texts); len(rest) != 0 {
		panic("Put wrote less than Size")
	}
	return append(m, slices.Concat(fields...)...)
}

func TestAMarkerHasOnlyThePartsThatItNeeds(t *testing.T) {
	instant := record.MarkerHead{Kind: record.KindInstant, Type: 0x0102, Time: 5, End: 6, Thread: -1, ID: 7}
	equal(t, "instant", encode(instant, nil), fromHex("02 00 0201", "0500000000000000", "ffffffffffffffff"))

	begin := record.MarkerHead{Kind: record.KindBegin, Type: 1, Time: 5, End: 6, Thread: 9, ID: 7}
	begin.SetParent(&ids, false)
	var texts record.Texts
	texts.Set(record.TextStack, "\x01\x00\x00\x00")
	texts.Set(record.TextTrack, "t")
	texts.Set(record.TextKey, "k")
	texts.Set(record.TextWindow, "w")
	texts.SetCategory("c", "")
	texts.Set(record.TextName, "nn")
	equal(t, "begin", encode(begin, &texts), fromHex(
		"06 ff 0100", "0500000000000000", "0900000000000000",
		"0600000000000000", "0700000000000000",
		idsHex,
		"02000000 6e6e", "01000000 63 00000000", "01000000 77", "01000000 6b", "01000000 74", "04000000 01000000"))
}

func TestATextThatIsSetAgainIsReplacedOrLeftOut(t *testing.T) {
	var texts record.Texts
	texts.Set(record.TextName, "first")
	texts.Set(record.TextName, "n")
	texts.Set(record.TextKey, "key")
	texts.Set(record.TextKey, "")
	texts.SetCategory("", "of no category")
	equal(t, "marker", encode(record.MarkerHead{Kind: record.KindStart}, &texts),
		fromHex("04 01 0000", "0000000000000000", "0000000000000000", "01000000 6e"))
}

func TestPutInstantWritesASampledInstantUnderASpan(t *testing.T) {
	var b [record.InstantSize]byte
	record.PutInstant(&b, 0x0102, 5, 9, &ids)
	equal(t, "instant", b[:], fromHex("02 40 0201", "0500000000000000", "0900000000000000", idsHex))
}

func TestFinishEndsABeginAndKeepsTheRest(t *testing.T) {
	head := record.MarkerHead{Kind: record.KindBegin, Time: 10, ID: 77}
	head.SetParent(&ids, false)
	m := encode(head, nil)
	equal(t, "LastTime while it is open", m.LastTime(), 10)
	m.Finish(25)
	equal(t, "Kind", m.Kind(), record.KindFinish)
	equal(t, "times", []int64{m.Time(), m.LastTime()}, []int64{10, 25})
	equal(t, "ID", m.ID(), 77)
	equal(t, "Parent", m.Parent(), ids)
	equal(t, "Sampled", m.Sampled(), false)
}

func TestAsMarkerRefusesACutHeadAndOtherKinds(t *testing.T) {
	for kind := record.KindInstant; kind <= record.KindFinish; kind++ {
		bare, child := record.MarkerHead{Kind: kind}, record.MarkerHead{Kind: kind}
		child.SetParent(&ids, true)
		for _, whole := range [][]byte{encode(bare, nil), encode(child, nil)} {
			for n := range len(whole) + 1 {
				if _, ok := record.AsMarker(whole[:n]); ok != (n == len(whole)) {
					t.Errorf("%d of %d bytes of a marker of kind %v: got %t", n, len(whole), kind, ok)
				}
			}
		}
	}
	if _, ok := record.AsMarker(childSpan()); ok {
		t.Error("a span is taken for a marker")
	}
}
