package mapper

// A user of a [Stream] can make it outlast a kill. It stores each marker before it adds
// it, and removes it once its span has been delivered. But where a marker goes also depends
// on markers that have left. What the Stream knows of those it hands out to be stored too:
// as a note on a held marker (note.go), or as a memo that stands alone (memo.go).
//
// To go on after a kill, the user gives a new Stream the memos with [Stream.Recall], and
// then the markers, each with its note: see [Request.Keep].

// Changes are what a user has to store along with some spans that a [Stream] has emitted.
type Changes struct {
	// Before is stored before the first of the spans is delivered. It has the ids that the
	// Stream chose for them, so that a span which a kill repeats gets the same ones.
	Before Edit
	// After is stored once the last of them is delivered, in one write with the removal of all
	// their markers. If some went sooner, a kill could leave a marker without its parent.
	After Edit
}

// An Edit is changes to what is stored, each list in order.
type Edit struct {
	Notes []Note
	Memos []Memo
	// Dropped has the numbers of the markers that rules dropped. Every other
	// number comes out in [Encoded.Markers] or [Request.HeldEvents].
	Dropped []int64
}

// A Note replaces that of the marker with the given number, unless the marker has left.
type Note struct {
	Number int64
	Data   []byte
}

// A Memo replaces the one with the same key, or removes it if Data is nil.
type Memo struct {
	Key  MemoKey
	Data []byte
}

// A MemoKey names a memo within one Stream. It is never zero.
type MemoKey int64

// Size estimates the memory that the edit takes. It is zero for an empty one.
func (e *Edit) Size() int64 {
	const itemSize = 32
	size := itemSize*(cap(e.Notes)+cap(e.Memos)) + 8*cap(e.Dropped)
	for _, note := range e.Notes {
		size += cap(note.Data)
	}
	for _, memo := range e.Memos {
		size += cap(memo.Data)
	}
	return int64(size)
}

// A changeLog gathers the [Changes] of an engine whose markers are stored.
type changeLog struct {
	Changes
	lastKey MemoKey
	// groupKeys has the keys of the memos that hold the parentTrace of a group.
	groupKeys map[*nestGroup]MemoKey
	// These mirror the engine's parentsOfDropped and traceKeepers.
	drops, keepers pageLog
}

func newChangeLog(mapLimit int) *changeLog {
	// A recent.Map has up to twice its limit.
	return &changeLog{
		groupKeys: map[*nestGroup]MemoKey{},
		drops:     pageLog{kind: memoOfDrops, limit: 2 * mapLimit * dropSize},
		keepers:   pageLog{kind: memoOfKeepers, limit: 2 * mapLimit * keeperSize},
	}
}

func (c *changeLog) newKey() MemoKey {
	c.lastKey++
	return c.lastKey
}

// Dropped returns how many markers rules have dropped since [Stream.TakeChanges].
func (s *Stream) Dropped() int { return len(s.engine.log.After.Dropped) }

// TakeChanges returns the changes that go with the spans emitted since the last
// call. It needs [StreamOptions.IsStored].
func (s *Stream) TakeChanges() Changes {
	// The children of a dropped interval need their notes before it is removed.
	s.engine.reparent()
	log := s.engine.log
	log.Before.Memos = log.keepers.appendMemos(log.Before.Memos, log.newKey)
	log.After.Memos = log.drops.appendMemos(log.After.Memos, log.newKey)
	changes := log.Changes
	log.Changes = Changes{}
	return changes
}
