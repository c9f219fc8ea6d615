package pending

import (
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A group is some records that move to the ring together. Until then a mapped file has them in a pack.
type group struct {
	// records are those that are yet to move. size is the bytes that all had.
	records []ring.Pending
	size    int
	// pack is nil for a buffer on the heap, and slot unless the pack is shown.
	pack record.Pack
	slot *ring.Slot
}

// groupsInAPart is the least number of groups that fill a part. It keeps a pack within the room of one open record.
const groupsInAPart = 8

// groupsOf splits records, in their order, into groups of about so many bytes at most.
func groupsOf(records []ring.Pending, maxSize int) (groups []*group) {
	var last *group
	for _, r := range records {
		if last == nil || last.size >= maxSize || len(last.records) == record.MaxPacked {
			last = new(group)
			groups = append(groups, last)
		}
		last.records = append(last.records, r)
		last.size += len(r.Payload)
	}
	return groups
}

func pack(groups []*group) {
	var packer record.Packer
	for _, g := range groups {
		payloads := make([][]byte, len(g.records))
		for i, r := range g.records {
			payloads[i] = r.Payload
		}
		g.pack = packer.Pack(payloads)
	}
}

// show makes the group's pack an open record.
func (g *group) show(buffer *ring.Buffer) {
	g.slot = &ring.Slot{Record: g.pack, Since: clock.Now().Monotonic}
	g.slot.Lock()
	defer g.slot.Unlock()
	buffer.Show(g.slot)
}

// discard ends the open record of a group that is shown.
func (g *group) discard(buffer *ring.Buffer) {
	g.slot.Lock()
	defer g.slot.Unlock()
	buffer.Discard(g.slot)
}
