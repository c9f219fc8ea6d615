package pending

import (
	"sync"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Provisional has packs of markers that a hook may yet change, in a mapped file. Only a crash leaves them behind.
type Provisional struct {
	buffer   *ring.Buffer
	partSize int

	// mu guards the rest.
	mu sync.Mutex
	// shown were made at the Unix time madeAt.
	shown  []*group
	madeAt int64
	// hidden is how many markers the file lacks now.
	hidden int
}

// NewProvisional takes the part size of the buffer's [Queue]. Its packs have at most a quarter of that.
func NewProvisional(buffer *ring.Buffer, partSize int) *Provisional {
	return &Provisional{buffer: buffer, partSize: partSize}
}

// Replace shows as many of some records as there is room for, in place of those that were made earlier. The others
// count as hidden, with so many that the caller has left out. Each call brings the same again, so only a rise counts.
func (p *Provisional) Replace(madeAt int64, records []ring.Pending, leftOut int) {
	groups := groupsOf(records, p.partSize/groupsInAPart)
	pack(groups)

	p.mu.Lock()
	defer p.mu.Unlock()
	if madeAt < p.madeAt {
		return
	}
	p.madeAt = madeAt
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
