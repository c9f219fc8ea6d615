package pending

import "github.com/spanmark/spanmark/internal/recorder/ring"

// Provisional has packs of markers that a hook may yet change, in a mapped file. Only a crash leaves them behind.
type Provisional struct {
	buffer   *ring.Buffer
	partSize int
	shown    []*group
}

// NewProvisional takes the part size of the buffer's [Queue]. Its packs have at most a quarter of that.
func NewProvisional(buffer *ring.Buffer, partSize int) *Provisional {
	return &Provisional{buffer: buffer, partSize: partSize}
}

// Replace shows as many of some records as there is room for, and no longer the earlier ones.
func (p *Provisional) Replace(records []ring.Pending) {
	groups := groupsOf(records, p.partSize/groupsInAPart)
	pack(groups)
	for _, g := range p.shown {
		g.discard(p.buffer)
	}
	p.shown = nil
	room := p.partSize / 4
	for _, g := range groups {
		if room -= len(g.pack); room < 0 {
			return
		}
		g.records = nil
		g.show(p.buffer)
		p.shown = append(p.shown, g)
	}
}
