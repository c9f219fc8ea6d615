// Package pending holds the markers that a hook found in such numbers that, written at once, they
// would take the place of spans that are yet to be exported. They move to the ring a part at a time:
// each second, or as quickly as a flush sends them. Snapshots have them meanwhile.
package pending

import (
	"slices"
	"sync"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A Queue has the pending records of one buffer. Its methods never wait for the ring.
type Queue struct {
	// KeepsUp, if set, is asked each second whether the export can take another part. Set it before the first Add.
	KeepsUp func() bool

	buffer   *ring.Buffer
	partSize int

	// mu guards the rest.
	mu sync.Mutex
	// records are oldest first. One stays until it is in the ring, and then counts as moved.
	records []ring.Pending
	moved   uint64
	// moving is nil unless a part is moving, and is closed when that has moved.
	moving chan struct{}
	// hasTimer says that moveOnTime is yet to be called, or running.
	hasTimer bool
	isClosed bool
}

const (
	// pace leaves the export time to send a part, before later ones fill the ring.
	pace = time.Second
	// firstSequence is past that of any chunk of a ring.
	firstSequence = 1 << 47
)

// NewQueue returns a queue whose parts have about so many bytes.
func NewQueue(buffer *ring.Buffer, partSize int) *Queue {
	return &Queue{buffer: buffer, partSize: partSize}
}

// Add takes a marker. It gets a place of its own, and so has one id wherever it is written.
func (q *Queue) Add(class ring.Class, m record.Marker) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.isClosed {
		q.buffer.Drop(class)
		return
	}
	place := record.Place{Sequence: firstSequence + q.moved + uint64(len(q.records))}
	entry := record.Entry{Payload: m, Place: place, WasPending: true}
	q.records = append(q.records, ring.Pending{Sequence: place.Sequence, Class: class, Payload: entry.AppendKept(nil)})
	if !q.hasTimer {
		q.hasTimer = true
		time.AfterFunc(pace, q.moveOnTime)
	}
}

// Counts returns how many records have moved to the ring, and how many are yet to.
func (q *Queue) Counts() (moved, waiting uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.moved, uint64(len(q.records))
}

// Records returns those that are yet to move. A copy of the ring that is made after this has all the
// others, and may have some of these.
func (q *Queue) Records() []ring.Pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.records)
}

// Move begins to move a part, if the caller has sent all that have moved so far. So several callers
// move no more than one does. The channel is closed once no part is moving, which in a blocking
// buffer can take as long as an outage.
func (q *Queue) Move(sent uint64) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.moving != nil {
		return q.moving
	}
	done := make(chan struct{})
	if sent < q.moved {
		close(done)
		return done
	}
	q.moving = done
	go q.movePart()
	return done
}

func (q *Queue) movePart() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for room := q.partSize; room > 0 && len(q.records) > 0 && !q.isClosed; {
		next := q.records[0]
		q.mu.Unlock()
		q.buffer.Write(next.Class, next.Payload)
		q.mu.Lock()
		q.records[0] = ring.Pending{}
		q.records = q.records[1:]
		q.moved++
		room -= len(next.Payload)
	}
	close(q.moving)
	q.moving = nil
}

func (q *Queue) moveOnTime() {
	moved, _ := q.Counts()
	if q.KeepsUp == nil || q.KeepsUp() {
		<-q.Move(moved)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hasTimer = len(q.records) > 0 && !q.isClosed
	if q.hasTimer {
		time.AfterFunc(pace, q.moveOnTime)
	}
}

// Close has no more records move. The buffer counts those that are left as dropped, though snapshots
// still have them. It returns how many markers that is. Call it once.
func (q *Queue) Close() (dropped uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isClosed = true
	for _, r := range q.records {
		q.buffer.Drop(r.Class)
		dropped += r.Class.Counts().Markers
	}
	return dropped
}
