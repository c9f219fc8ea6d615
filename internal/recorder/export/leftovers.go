package export

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/owed"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Leftovers says how to send what the ended runs of the recorder's service have left.
type Leftovers struct {
	Dir string
	// Own is the path of the recorder's own file, if it has one.
	Own string
	// Process gives a span to the recorder's processors. It returns the span as they leave
	// it, or nil if it did not get through all of them. isExported says that the processors
	// which export have done so with this span already.
	Process func(s record.Span, origin wire.Origin, isExported bool) record.Span
	// Filter is the recorder's redaction, or nil.
	Filter *redact.Filter
}

// scanInterval is the time between two looks into the folder. A run that the recorder
// replaces may end later than it starts.
const scanInterval = 2 * time.Second

// A courier sends the leftovers to one destination, one file at a time.
type courier struct {
	recovery    *recovery
	destination *destination
	// scans takes requests to look now. Each is closed when all found is in the outbox.
	scans chan chan struct{}
	// goroutine is that of run.
	goroutine atomic.Int64
}

func (c *courier) run() {
	c.goroutine.Store(proc.Goroutine())
	ticker := time.NewTicker(scanInterval)
	defer ticker.Stop()
	c.scan(false)
	for {
		select {
		case <-ticker.C:
			c.scan(false)
		case scanned := <-c.scans:
			c.scan(true)
			close(scanned)
		case <-c.recovery.stop:
			return
		}
	}
}

// bound returns the context for catchUp. It has ended if the caller is a courier, in a
// processor or an error handler, which would wait for itself.
func (r *recovery) bound(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if r == nil {
		return ctx, func() {}
	}
	for _, c := range r.couriers {
		if c.goroutine.Load() == proc.Goroutine() {
			limit = 0
		}
	}
	return context.WithTimeout(ctx, limit)
}

// catchUp waits until what earlier runs left for a destination is in its outbox, unless
// the watch or ctx ends first. Without a recovery, it does nothing.
func (r *recovery) catchUp(ctx context.Context, d *destination, w *watch) {
	if r == nil {
		return
	}
	scanned := make(chan struct{})
	scans := r.couriers[d.index].scans
	for {
		select {
		case scans <- scanned:
			scans = nil
			continue
		case <-scanned:
		case <-w.over:
		case <-r.stop:
		case <-ctx.Done():
		}
		return
	}
}

func (c *courier) scan(isUrgent bool) {
	c.recovery.claimFiles(isUrgent)
	for {
		file := c.recovery.nextFile(c.destination.index)
		if file == nil {
			return
		}
		if err := c.send(file); err != nil && !errors.Is(err, errStopped) {
			c.destination.outbox.report(fmt.Errorf("spanmark: sending what %s still owes: %w", file.path, err))
		}
	}
}

// send puts what a file owes the destination in its outbox.
func (c *courier) send(file *claimedFile) (err error) {
	shipment := c.newShipment(file)
	defer func() { shipment.noteAllPut(err == nil) }()

	data, err := file.read()
	if err != nil {
		return c.recovery.unlessStopped(err)
	}
	runs, damage, err := ring.Scan(data)
	if err != nil || len(runs) == 0 {
		return err
	}
	damaged := len(damage)
	run := replay.Index(runs[0], func(string) { damaged++ })

	packer := newPacker(c.destination.outbox, &shipment.account)
	result, err := owed.Map(run, c.optionsFor(file, shipment.column), func(s *owed.Span) error {
		next := span{Origin: s.Origin, message: s.Message, eventScopes: s.EventScopes}
		next.records, next.counts = s.Records, s.Counts
		if s.Recorded != nil {
			next.family = sdkspan.FamilyOf(s.Recorded)
		}
		shipment.notePut(s.Counts)
		packer.add(&next)
		return c.recovery.unlessStopped(nil)
	})
	packer.endRequest()
	if err != nil {
		return err
	}
	shipment.note(result.Dropped, ring.Counts{})
	if damaged > 0 {
		notice := fmt.Errorf("spanmark: %s is damaged in %d places; sent the rest", file.path, damaged)
		c.destination.outbox.report(notice)
	}
	return nil
}

func (c *courier) optionsFor(file *claimedFile, column int) owed.Options {
	opt := owed.Options{Destination: column, Withhold: file.withholds}
	opt.Process = func(recorded record.Span, origin wire.Origin) record.Span {
		processed := file.processOnce(recorded, origin, c.recovery.Leftovers)
		if processed == nil {
			file.noteUnsettled()
		}
		return processed
	}
	if filter := c.recovery.Filter; filter != nil {
		opt.Redact = redact.Editor(func(key []byte) bool { return filter.Hides(string(key)) })
	}
	return opt
}
