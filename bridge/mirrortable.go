package bridge

import (
	"container/list"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A mirrorTable finds the open spans of a [mirror] by their ids, and holds a bounded number.
// Whoever takes a span out of it must close or release the span's slot.
type mirrorTable struct{ shards [mirrorShards]mirrorShard }

// mirrorShards keeps goroutines from waiting for one lock.
const mirrorShards = 16

// A mirrorShard has two halves. The first keeps its spans until they end. In the second, a new
// span pushes out the oldest. So neither an early hang nor the latest spans are missed.
type mirrorShard struct {
	mu       sync.Mutex
	halfSize int
	// spans has both halves, and queue the second, oldest first.
	spans map[record.IDs]*mirroredSpan
	queue list.List
}

func (t *mirrorTable) init(size int) {
	for i := range t.shards {
		t.shards[i].halfSize = size / mirrorShards / 2
		t.shards[i].spans = map[record.IDs]*mirroredSpan{}
	}
}

// lockShard returns the shard for some ids, locked.
func (t *mirrorTable) lockShard(ids record.IDs) *mirrorShard {
	// An id generator may count rather than draw, at either end of the id.
	spread := record.Mix(binary.BigEndian.Uint64(ids.Span[:]))
	shard := &t.shards[spread%mirrorShards]
	shard.mu.Lock()
	return shard
}

// add returns the span that had to make room or had the same ids, or nil.
func (t *mirrorTable) add(s *mirroredSpan) (pushedOut *mirroredSpan) {
	shard := t.lockShard(s.ids)
	defer shard.mu.Unlock()
	pushedOut = shard.remove(s.ids)
	if len(shard.spans) == 2*shard.halfSize {
		oldest := shard.queue.Front().Value.(*mirroredSpan)
		pushedOut = shard.remove(oldest.ids)
	}
	if inFirstHalf := len(shard.spans) - shard.queue.Len(); inFirstHalf == shard.halfSize {
		s.queued = shard.queue.PushBack(s)
	}
	shard.spans[s.ids] = s
	return pushedOut
}

// remove returns the span that had the ids, or nil.
func (t *mirrorTable) remove(ids record.IDs) *mirroredSpan {
	shard := t.lockShard(ids)
	defer shard.mu.Unlock()
	return shard.remove(ids)
}

func (shard *mirrorShard) remove(ids record.IDs) *mirroredSpan {
	s := shard.spans[ids]
	delete(shard.spans, ids)
	if s != nil && s.queued != nil {
		shard.queue.Remove(s.queued)
	}
	return s
}

func (t *mirrorTable) all() (spans []*mirroredSpan) {
	for i := range t.shards {
		shard := &t.shards[i]
		shard.mu.Lock()
		spans = slices.AppendSeq(spans, maps.Values(shard.spans))
		shard.mu.Unlock()
	}
	return spans
}
