package export

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A destination reads the ring for one client or exporter.
type destination struct {
	export *Export
	// index is the destination's place among the recorder's.
	index   int
	outbox  *outbox
	flushes chan flush
	// isUrged says that the next pass must send all that it reads.
	isUrged atomic.Bool

	account account
	// recovered is as in [Counts].
	recovered ring.Counter

	// Only the goroutine of run reads the ring, maps and packs.
	reader  *ring.Reader
	markers markers
	packer  packer
}

// A mode says how much of what the mapper holds a pass sends.
type mode int

const (
	due mode = iota
	complete
	final
)

// A flush asks for a pass. The watch is told when all its requests are in the outbox.
type flush struct {
	mode  mode
	watch *watch
}

func newDestination(e *Export, index int, target Target) *destination {
	d := &destination{export: e, index: index, reader: e.config.Buffer.Reader(index), flushes: make(chan flush)}
	d.outbox = newOutbox(newCaller(&e.config, target), d.reader, func(err error) { e.handle(d.named(err)) })
	d.account.acknowledge = d.acknowledge
	d.account.isForfeit = func(r *request) bool { return !e.config.Blocking && e.config.Buffer.HasRecycled(r.records) }
	d.packer = newPacker(d.outbox, &d.account)
	d.markers.init(d)
	return d
}

// named says in an error which destination it is about, if there are several.
func (d *destination) named(err error) error {
	if err == nil || len(d.export.config.Targets) == 1 {
		return err
	}
	return fmt.Errorf("destination %d: %w", d.index, err)
}

// run goes on after the outbox has closed, since blocked writers wait for every reader.
func (d *destination) run() {
	ticker := time.NewTicker(d.export.config.Period)
	defer ticker.Stop()
	for {
		select {
		case f := <-d.flushes:
			d.pass(f.mode)
			d.packer.endRequest()
			d.outbox.noteAllPut(f.watch)
		case <-ticker.C:
			d.pass(due)
			d.packer.endRequest()
			d.packer.trim()
		case <-d.reader.Due():
			if d.passEarly() {
				ticker.Reset(d.export.config.Period)
			}
		case <-d.export.stop:
			return
		}
	}
}

// passEarly makes a pass before the period is over, and reports whether it sent all that it read.
// If only the filling of the ring caused it, its last request waits for the next pass to fill it up.
func (d *destination) passEarly() (sentAll bool) {
	wasUrged := d.isUrged.Swap(false)
	d.pass(due)
	if !wasUrged && !d.isUrged.Load() && d.packer.carryOver() {
		return false
	}
	d.packer.endRequest()
	return true
}

func (d *destination) pass(m mode) {
	d.markers.beginPass(m)
	d.awaitKeeper()
	d.drain()
	d.markers.endPass(m)
	if m == final {
		d.reader.EndDrain()
	}
	d.export.notePass(d)
}

// awaitKeeper waits for the copies of the kept spans that have ended, so that the pass
// does not take those spans for lost. The keeper may need room that only draining makes.
func (d *destination) awaitKeeper() {
	if d.export.keeper == nil {
		return
	}
	caughtUp := d.export.keeper.catchUp()
	for {
		d.drain()
		select {
		case <-d.reader.Due():
		case <-caughtUp:
			return
		case <-d.export.stop:
			return
		}
	}
}

func (d *destination) drain() {
	if d.export.config.HasIntervals.Load() {
		d.reader.DrainWithOpen(d.markers.noteOpenRecord, d.take)
	} else { // A program may have many open spans, so looking through them is not free.
		d.reader.Drain(d.take)
	}
	d.markers.passBegins()
}

func (d *destination) take(r *ring.Record) {
	if r.Class.IsUnsampled() {
		return
	}
	if s, isSpan := record.AsSpan(r.Payload); isSpan {
		d.markers.addRecorded(s, &r.Position)
		return
	}
	// The record may be the keeper's copy of another, or a derived marker.
	entry := record.EntryOf(r.Payload, record.Place{Sequence: r.Sequence, Offset: r.Offset})
	if m, isMarker := record.AsMarker(entry.Payload); isMarker {
		d.markers.add(m, &entry, &r.Position)
	} else if s, isSpan := record.AsSpan(entry.Payload); isSpan {
		d.markers.addRecorded(entry.Flagged(s), &r.Position)
	}
}

// flush has a pass made, and waits until the watch is over or ctx ends.
func (d *destination) flush(ctx context.Context, m mode, w *watch) error {
	select {
	case d.flushes <- flush{m, w}:
	case <-w.over:
	case <-ctx.Done():
	}
	select {
	case <-w.over:
	case <-ctx.Done():
	}
	return d.outbox.endWatch(w, ctx.Err())
}

// acknowledge notes in the buffer that the destination is done with a request.
func (d *destination) acknowledge(r *request, refused ring.Counts) {
	buffer := d.export.config.Buffer
	if refused.Markers > 0 {
		// An interval whose finish was overwritten is sent all the same, but the buffer has counted it already.
		refused.Markers = min(refused.Markers, ring.CountsOf(r.records).Markers+uint64(len(r.unfinished)))
	}
	buffer.Acknowledge(d.index, r.records, refused)

	if len(r.unfinished) == 0 {
		return
	}
	open := map[uint64]bool{}
	for _, interval := range r.unfinished {
		buffer.Acknowledge(d.index, interval.noteAcknowledged(), ring.Counts{})
		open[interval.id] = true
	}
	buffer.AcknowledgeOpen(d.index, func(payload []byte) bool {
		begin, ok := record.AsMarker(payload)
		return ok && open[begin.ID()]
	})
}
