// Package pending holds the markers that a hook found in such numbers that, written at once, they
// would take the place of the ring's spans.
//
// An [Aside] has them all, for snapshots. Those that a destination is owed are also in a [Queue]. From
// there they pass through the ring a part at a time, as quickly as the export or a flush sends them.
// A mapped file has them meanwhile.
package pending

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A Queue has the pending records of one buffer. Its methods never wait for the ring.
type Queue struct {
	// KeepsUp is asked each second whether the export can take another part. Set it before the first Add.
	KeepsUp func() bool

	buffer *ring.Buffer
	// transit is for whoever moves a part, and otherwise for whoever holds mu.
	transit           *ring.Transit
	partSize, maxSize int

	// mu guards the rest.
	mu sync.Mutex
	// groups are oldest first. A record stays until it is in the ring or dropped, and then counts as moved.
	groups         []*group
	waiting, moved uint64
	// size is that of the groups, and packedSize that of the packs that a mapped file has.
	size, packedSize int
	// moving is nil unless a part is moving, and is closed when that has moved.
	moving chan struct{}
	// movedAt is when the last part finished moving.
	movedAt time.Time
	// hasTimer says that moveOnTime is yet to be called, or running.
	hasTimer bool
	isClosed bool
}

const (
	// pace leaves the export time to send a part, before later ones fill the ring.
	pace = time.Second
	// patience bounds the wait for earlier parts to be sent. An instant is not sent while its span is open.
	patience = 5 * time.Second
)

// NewQueue returns a queue whose parts have about partSize bytes. Its packs take no more than that.
// Past maxSize it drops the oldest records, as the ring does.
func NewQueue(buffer *ring.Buffer, partSize, maxSize int) *Queue {
	return &Queue{buffer: buffer, transit: ring.NewTransit(buffer), partSize: partSize, maxSize: maxSize}
}

// Add takes some records, and may reorder them.
func (q *Queue) Add(records []ring.Pending) {
	if len(records) == 0 {
		return
	}
	// Instants can stay in the ring for long, and would keep the chunks of all others from being reused.
	slices.SortStableFunc(records, func(a, b ring.Pending) int { return cmp.Compare(kindOf(a), kindOf(b)) })
	groups := groupsOf(records, q.partSize/groupsInAPart)
	if q.buffer.IsMapped() {
		pack(groups)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.isClosed {
		for _, r := range records {
			q.buffer.Drop(r.Class)
		}
		return
	}
	for _, g := range groups {
		q.size += g.size
	}
	oldest := 0
	if q.moving != nil {
		oldest = 1
	}
	for q.size > q.maxSize && oldest < len(q.groups) {
		q.drop(oldest)
	}
	q.groups = append(q.groups, groups...)
	q.waiting += uint64(len(records))
	q.showPacks()
	for _, g := range groups {
		if g.pack != nil && g.slot == nil {
			q.buffer.CountHidden(len(g.records))
		}
	}
	if !q.hasTimer {
		q.hasTimer = true
		time.AfterFunc(pace, q.moveOnTime)
	}
}

func kindOf(r ring.Pending) record.Kind {
	return record.KindOf(record.EntryOf(r.Payload, record.Place{}).Payload)
}

// drop removes a group, and counts the records that it still has as dropped. The caller holds q.mu.
func (q *Queue) drop(index int) {
	g := q.groups[index]
	for _, r := range g.records {
		q.buffer.Drop(r.Class)
		q.waiting--
		q.moved++
	}
	if g.slot != nil {
		g.discard(q.buffer)
		q.packedSize -= len(g.pack)
	}
	q.size -= g.size
	q.groups = slices.Delete(q.groups, index, index+1)
}

// showPacks gives the mapped file the packs that it lacks and has room for. The caller holds q.mu.
func (q *Queue) showPacks() {
	for _, g := range q.groups {
		if g.pack != nil && g.slot == nil && q.packedSize+len(g.pack) <= q.partSize {
			g.show(q.buffer)
			q.packedSize += len(g.pack)
		}
	}
}

// Counts returns how many records have moved to the ring or were dropped, and how many are yet to move.
func (q *Queue) Counts() (moved, waiting uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.moved, q.waiting
}

// records returns those that are yet to move.
func (q *Queue) records() (records []ring.Pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, g := range q.groups {
		records = append(records, g.records...)
	}
	return records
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

// movePart moves whole groups. A pack that outlasted some of its records in the ring would have those sent again.
func (q *Queue) movePart() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.transit.Reclaim()
	for moved := 0; len(q.groups) > 0 && !q.isClosed; {
		next := q.groups[0]
		if moved > 0 && moved+next.size > q.partSize {
			break
		}
		q.moveFirstGroup()
		moved += next.size
	}
	q.transit.Seal()
	q.showPacks()
	close(q.moving)
	q.moving, q.movedAt = nil, time.Now()
}

// moveFirstGroup is called with q.mu held, and releases that while it writes.
func (q *Queue) moveFirstGroup() {
	g := q.groups[0]
	for len(g.records) > 0 {
		if q.isClosed {
			return
		}
		next := g.records[0]
		q.mu.Unlock()
		q.transit.Write(next.Class, next.Payload)
		q.mu.Lock()
		g.records = g.records[1:]
		q.waiting--
		q.moved++
	}
	q.drop(0)
}

func (q *Queue) moveOnTime() {
	moved, _ := q.Counts()
	if q.KeepsUp() && q.mayMoveOnTime() {
		<-q.Move(moved)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hasTimer = q.waiting > 0 && !q.isClosed
	if q.hasTimer {
		time.AfterFunc(pace, q.moveOnTime)
	}
}

// mayMoveOnTime has the ring hold about two parts that are not yet sent.
func (q *Queue) mayMoveOnTime() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.moving != nil {
		return false
	}
	unsent := q.transit.Reclaim()
	return unsent < q.partSize*3/2 || time.Since(q.movedAt) > patience
}

// Close has no more records move, and counts those that are left. A mapped file still has them.
func (q *Queue) Close() (left ring.Counts) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isClosed = true
	for _, g := range q.groups {
		for _, r := range g.records {
			left = left.Plus(r.Class.Counts())
		}
	}
	return left
}
