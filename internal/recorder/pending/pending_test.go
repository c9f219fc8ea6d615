package pending_test

import (
	"math/rand/v2"
	"testing"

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
	buffer := ring.New(ring.Config{Size: size, Mapped: file})
	queue := pending.NewQueue(buffer, size/8)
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
