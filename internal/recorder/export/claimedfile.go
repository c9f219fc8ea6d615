package export

import (
	"io"
	"slices"
	"sync"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// A claimedFile is held until each destination is done with it.
type claimedFile struct {
	path  string
	claim *rundir.Claim
	// withholds says that the run had code of its own before the backend which this one lacks.
	withholds bool
	// sharesContent says that a destination follows the acknowledgements of the first, and
	// so must see the file as it was before the first was sent more.
	sharesContent bool

	// mu guards the claim's use, and the next four fields.
	mu            sync.Mutex
	content       []byte
	shipmentsLeft int
	// isSettled says that the file will owe nothing when no shipment is left.
	isSettled  bool
	isReleased bool

	processedMu sync.Mutex
	// processed has an entry for each span that the processors have had, by its ids and times.
	processed map[string]processedSpan
}

type processedSpan struct {
	gotThrough bool
	// edited is nil if the processors left the span as it was.
	edited record.Span
}

// processOnce gives the processors each span once, however many destinations it is owed.
func (f *claimedFile) processOnce(s record.Span, origin wire.Origin, l *Leftovers) record.Span {
	f.processedMu.Lock()
	defer f.processedMu.Unlock()
	result, isKnown := f.processed[string(s.Head())]
	if !isKnown {
		left := l.Process(s, origin, s.HandedOn() && f.claim.Status.Flags&ring.Flushed != 0)
		result.gotThrough = left != nil
		if !slices.Equal(left, s) {
			result.edited = left
		}
		if f.processed == nil {
			f.processed = map[string]processedSpan{}
		}
		f.processed[string(s.Head())] = result
	}
	if result.gotThrough && result.edited == nil {
		return s
	}
	return result.edited
}

func (f *claimedFile) read() (content []byte, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.content != nil {
		return f.content, nil
	}
	content, err = io.ReadAll(f.claim.Content())
	if f.sharesContent && err == nil {
		f.content = content
	}
	return content, err
}

func (f *claimedFile) acknowledge(destination int, records []ring.Position, refused ring.Counts) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isReleased {
		return nil
	}
	return f.claim.Acknowledge(destination, records, refused)
}

func (f *claimedFile) noteUnsettled() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isSettled = false
}

// noteShipped is called once for each destination.
func (f *claimedFile) noteShipped() {
	f.mu.Lock()
	f.shipmentsLeft--
	isLast := f.shipmentsLeft == 0
	if isLast && f.isSettled && !f.isReleased {
		_ = f.claim.SetFlags(ring.Settled) // Without it, the next run only reads the file in vain.
	}
	f.mu.Unlock()
	if isLast {
		f.release()
		f.processedMu.Lock()
		f.processed = nil
		f.processedMu.Unlock()
	}
}

func (f *claimedFile) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.isReleased {
		f.isReleased, f.content = true, nil
		_ = f.claim.Release() // The lock goes with the process at the latest.
	}
}
