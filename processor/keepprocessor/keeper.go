package keepprocessor

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A keeper holds spans, and makes parcels of those whose trace is kept. It is safe for concurrent use.
type keeper struct {
	size   int
	traces *keep.Traces
	status *relay.Status
	// post hands a parcel to its tenant. lose counts and logs lost spans. Both are called with mu held.
	post func(*parcel)
	lose func(cause lossCause, spans int64, err error)

	mu sync.Mutex
	// folder is nil without the setting directory.
	folder *folder
	// hold is nil until there is something to hold, and once the keeper is closed.
	hold   *hold
	packer *packer
	// leaving are the spans of the ring that the packer has been given.
	leaving  []ring.Position
	isClosed bool

	// began is the Unix time from which this run has held spans. overwritten is when the last
	// of those came that the ring has overwritten, or zero.
	began, overwritten atomic.Int64
}

// diskCause is that of the status while the directory cannot be written to.
const diskCause = "directory"

var errTooLarge = errors.New("a span with its resource is too large to hold; raise buffer_mib")

// prepare makes sure that there is a ring.
func (k *keeper) prepare() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.isClosed {
		return relay.ErrClosed
	}
	if k.hold != nil {
		return nil
	}
	err := k.makeHold(func() {})
	k.status.Set(diskCause, err)
	return err
}

// makeHold sets k.hold. The ring's file replaces that of the last run only once fill has returned.
// The caller holds k.mu.
func (k *keeper) makeHold(fill func()) error {
	if k.folder == nil {
		k.hold = newHold(k.size, nil)
		return nil
	}
	err := k.folder.replaceRing(k.size, func(mapped []byte) {
		k.hold = newHold(k.size, mapped)
		k.hold.buffer.Define(appendList(nil, formatName))
		fill()
	})
	if err != nil {
		k.hold = nil
		return fmt.Errorf("cannot make the file that holds spans: %w", err)
	}
	return nil
}

// take holds or keeps the spans of a request. It follows a call of prepare.
func (k *keeper) take(spans []heldSpan, questions []question) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.isClosed {
		return relay.ErrClosed
	}
	for _, q := range questions {
		k.traces.Ask(q.traceID, q.reason)
	}
	// The earlier spans of kept traces leave first, before anything can overwrite them.
	k.packEarlierSpans()
	toHold := spans[:0]
	var last trace.TraceID
	var reason keep.Reason
	for _, span := range spans {
		if span.traceID != last {
			last, reason = span.traceID, k.traces.ReasonOf(span.traceID)
		}
		if reason == keep.NotKept {
			toHold = append(toHold, span)
		} else {
			k.packer.add(span, reason)
		}
	}
	k.postParcels()
	k.holdAll(toHold)
	if horizon := k.hold.buffer.Status().Horizon; horizon > k.began.Load() {
		k.overwritten.Store(horizon)
	}
	return nil
}

// holdAll is called with k.mu held.
func (k *keeper) holdAll(spans []heldSpan) {
	var tooLarge int64
	for _, span := range spans {
		if !k.hold.add(span) {
			tooLarge++
		}
	}
	if tooLarge > 0 {
		k.lose(lostTooLarge, tooLarge, errTooLarge)
	}
}

// catchUp posts the held spans of the traces that have been heard of since the last step.
func (k *keeper) catchUp() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.packEarlierSpans()
	k.postParcels()
}

// packEarlierSpans puts the decisions so far into effect. The caller holds k.mu.
func (k *keeper) packEarlierSpans() {
	fresh := k.traces.Advance()
	if len(fresh) == 0 || k.hold == nil {
		return
	}
	for _, span := range k.hold.find(fresh) {
		if reason := k.traces.ReasonOf(span.traceID); reason != keep.NotKept {
			k.packer.add(span.heldSpan, reason)
			k.leaving = append(k.leaving, span.position)
		}
	}
}

// postParcels takes its steps in an order that lets a kill lose no span and repeat none: a
// parcel is stored before its spans leave the ring, and sent only after. The caller holds k.mu.
func (k *keeper) postParcels() {
	for _, p := range k.sealParcels() {
		k.post(p)
	}
}

// sealParcels is postParcels without the last step.
func (k *keeper) sealParcels() []*parcel {
	parcels := k.packer.take()
	if k.folder != nil {
		for _, p := range parcels {
			k.status.Set(diskCause, k.folder.store(p))
		}
	}
	if len(k.leaving) > 0 {
		k.hold.remove(k.leaving)
		k.leaving = nil
	}
	if k.folder != nil {
		for _, p := range parcels {
			k.addReceipts(p.receipts)
		}
	}
	return parcels
}

func (k *keeper) addReceipts(receipts []receipt) {
	for _, r := range receipts {
		k.hold.addReceipt(r)
	}
}

// hear reports whether the page calls for a catchUp.
func (k *keeper) hear(page keep.Page) bool { return k.traces.Hear(page, k.overwritten.Load()) }

// horizon returns for how long back all spans that arrived are held.
func (k *keeper) horizon() time.Duration {
	since := max(k.began.Load(), k.overwritten.Load())
	return max(time.Since(time.Unix(0, since)), 0)
}

// begin starts the horizon. Spans that an earlier run held do not count for it, since the
// ring does not store when they came.
func (k *keeper) begin() { k.began.Store(clock.Now().Unix()) }

// close gives up the ring and the folder. A second call does nothing.
func (k *keeper) close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	folder := k.folder
	k.isClosed, k.hold, k.folder = true, nil, nil
	if folder == nil {
		return nil
	}
	return folder.close()
}
