package mapper

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// The first byte of a memo says what follows.
const (
	// memoOfDrops is a page of entries of parentsOfDropped: two spanRefs each.
	memoOfDrops = 'd'
	// memoOfKeepers is a page of entries of traceKeepers: a spanRef each.
	memoOfKeepers = 'k'
	// memoOfGroup is a groupMemo as JSON.
	memoOfGroup = 'g'

	dropSize   = 2 * refSize
	keeperSize = refSize
)

// A groupMemo is what a nest group has from markers that have left: a thread root, or the
// trace that its parent went to.
type groupMemo struct {
	Resource   []byte `json:"resource"`
	ThreadID   int64  `json:"thread_id"`
	ThreadName string `json:"thread_name,omitzero"`
	ShowsID    bool   `json:"shows_id,omitzero"`
	Epoch      int64  `json:"epoch,omitzero"`

	// Parent is a spanRef, and then the trace that the span went to.
	Parent []byte    `json:"parent,omitzero"`
	Root   *rootMemo `json:"root,omitzero"`
}

type rootMemo struct {
	ID    []byte `json:"id"`
	Start int64  `json:"start"`
	End   int64  `json:"end"`
	Spans int    `json:"spans"`
}

func (g *nestGroup) encodeMemo(parent []byte, root *rootMemo) []byte {
	m := groupMemo{[]byte(g.resource.Encoded), g.threadID, g.name, g.showsID, g.epoch, parent, root}
	data, _ := json.Marshal(m) // Numbers, texts and bytes have no way to fail.
	return append([]byte{memoOfGroup}, data...)
}

// noteGroup follows a flush that has looked at a group.
func (c *changeLog) noteGroup(g *nestGroup, parentIsHeld bool) {
	if g.root != nil {
		c.noteRoot(g, false)
	}
	parentHasMoved := g.parentTrace.IsValid() && g.parentTrace != g.parent.trace
	if parentHasMoved && !parentIsHeld && !g.isEmpty() && !g.hasMemo {
		key := c.newKey()
		c.setGroupKey(g, key)
		parent := append(appendRef(nil, g.parent), g.parentTrace[:]...)
		c.After.Memos = append(c.After.Memos, Memo{key, g.encodeMemo(parent, nil)})
	}
}

func (c *changeLog) setGroupKey(g *nestGroup, key MemoKey) {
	c.groupKeys[g] = key
	g.hasMemo = true
}

func (c *changeLog) removeGroupMemo(g *nestGroup) {
	c.After.Memos = append(c.After.Memos, Memo{Key: c.groupKeys[g]})
	delete(c.groupKeys, g)
}

// noteRoot notes how far a group's root has come.
func (c *changeLog) noteRoot(g *nestGroup, isWritten bool) {
	root := g.root
	state := rootMemo{ID: root.relations.self.id[:], Start: root.start, End: root.end}
	if root.memo == 0 {
		// Its spans are not counted yet, since after a kill they would be placed again.
		root.memo = c.newKey()
		c.Before.Memos = append(c.Before.Memos, Memo{root.memo, g.encodeMemo(nil, &state)})
	}
	after := Memo{Key: root.memo}
	if !isWritten {
		state.Spans = root.spans
		after.Data = g.encodeMemo(nil, &state)
	}
	c.After.Memos = append(c.After.Memos, after)
}

var errBadMemo = errors.New("it is no memo of the mapper's")

// Recall takes a memo of another Stream as arriving now, and returns the key that it has in
// this one. Memos go in the order in which their keys were first used, and before any marker.
func (s *Stream) Recall(data []byte, now time.Time) (MemoKey, error) {
	if len(data) == 0 {
		return 0, errBadMemo
	}
	e := s.engine
	key := e.log.newKey()
	switch kind, rest := data[0], data[1:]; {
	case kind == memoOfDrops && len(rest)%dropSize == 0:
		for entry := range slices.Chunk(rest, dropSize) {
			e.parentsOfDropped.Put(refIn(entry), refIn(entry[refSize:]))
		}
		e.log.drops.addFull(key, len(rest))
	case kind == memoOfKeepers && len(rest)%keeperSize == 0:
		for entry := range slices.Chunk(rest, keeperSize) {
			keeper := refIn(entry)
			e.traceKeepers.Put(keeper.trace, keeper.id)
		}
		e.log.keepers.addFull(key, len(rest))
	case kind == memoOfGroup:
		if err := e.recallGroup(key, rest); err != nil {
			return 0, err
		}
		s.noteArrival(now)
	default:
		return 0, errBadMemo
	}
	return key, nil
}

func (e *engine) recallGroup(key MemoKey, data []byte) error {
	var m groupMemo
	if err := json.Unmarshal(data, &m); err != nil {
		return err
	}
	resource, err := e.origins.DecodeResource(m.Resource)
	if err != nil {
		return err
	}
	place := nestKey{process: resource.Digest, threadID: m.ThreadID, epoch: m.Epoch}
	t := thread{resource, m.ThreadName, m.ShowsID}
	// The memo takes a marker's number, by which it waits as a marker does.
	e.taken++
	switch {
	case m.Root != nil && len(m.Root.ID) == spanSize:
		e.nestGroupFor(place, t).recallRoot(key, m.Root, e.taken)
	case len(m.Parent) == refSize+traceSize:
		place.parent = refIn(m.Parent)
		g := e.nestGroupFor(place, t)
		g.parentTrace = trace.TraceID(m.Parent[refSize:])
		e.log.setGroupKey(g, key)
	default:
		return errBadMemo
	}
	return nil
}

func (g *nestGroup) recallRoot(key MemoKey, m *rootMemo, number int64) {
	root := g.newThreadRoot(trace.SpanID(m.ID), number)
	root.memo, root.spans = key, m.Spans
	root.cover(m.Start, m.End)
	last := &g.root
	for *last != nil {
		last = &(*last).next
	}
	*last = root
}
