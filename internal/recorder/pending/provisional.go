package pending

import (
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Provisional has packs of markers that a hook may yet change, in a mapped file. Only a crash leaves them behind.
type Provisional struct {
	buffer   *ring.Buffer
	partSize int
	shown    []*group
	// hidden is how many markers the file lacks now.
	hidden int
}

// NewProvisional takes the part size of the buffer's [Queue]. Its packs have at most a quarter of that.
func NewProvisional(buffer *ring.Buffer, partSize int) *Provisional {
	return &Provisional{buffer: buffer, partSize: partSize}
}

// Replace shows as many of some records as there is room for, and no longer the earlier ones. The others count as
// hidden, with so many that the caller has left out. Each call brings the same ones again, so only a rise counts.
func (p *Provisional) Replace(records []ring.Pending, leftOut int) {
	groups := groupsOf(records, p.partSize/groupsInAPart)
	pack(groups)
	for _, g := range p.shown {
		g.discard(p.buffer)
	}
	p.shown = nil
	room, hidden := p.partSize/4, leftOut
	for _, g := range groups {
		if room -= len(g.pack); room < 0 {
			hidden += countMarkers(g.records)
			continue
		}
		g.records = nil
		g.show(p.buffer)
		p.shown = append(p.shown, g)
	}
	if hidden > p.hidden {
		p.buffer.CountHidden(hidden - p.hidden)
	}
	p.hidden = hidden
}

func countMarkers(records []ring.Pending) (count int) {
	for _, r := range records {
		if record.KindOf(r.Payload) != record.KindExplained {
			count++
		}
	}
	return count
}
