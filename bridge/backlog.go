package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A backlog holds the markers that a hook found in such numbers that, written at once, they would
// take the place of spans that are yet to be exported. They enter the ring a part at a time.
// Snapshots have them meanwhile, and ForceFlush and Shutdown export them.
type backlog struct {
	recorder *Recorder

	// moveMu is held while records move to the ring, which in a blocking buffer can wait for the keeper.
	moveMu sync.Mutex

	// mu guards the rest. The keeper takes it.
	mu      sync.Mutex
	records []ring.Pending
	// moved counts the records that have left for the ring.
	moved uint64
	// hasTimer says that movePartOnTime is yet to be called, or running.
	hasTimer bool
}

// backlogPace leaves the export time to send a part, before later ones fill the ring.
const backlogPace = time.Second

func (b *backlog) add(class ring.Class, payload []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	number := b.moved + uint64(len(b.records))
	b.records = append(b.records, ring.Pending{Number: number, Class: class, Payload: payload})
	if !b.hasTimer {
		b.hasTimer = true
		time.AfterFunc(backlogPace, b.movePartOnTime)
	}
}

// counts returns how many records have left for the ring, and how many wait.
func (b *backlog) counts() (moved, waiting uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.moved, uint64(len(b.records))
}

// hold returns the records that wait. None of them enters the ring until release is called.
func (b *backlog) hold() (records []ring.Pending, release func()) {
	b.moveMu.Lock()
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.records), b.moveMu.Unlock
}

// movePart writes the oldest records to the ring, as many as it can take at once.
func (b *backlog) movePart() {
	records, release := b.hold()
	defer release()
	moved := 0
	for room := b.recorder.roomForHooks(); room > 0 && moved < len(records); moved++ {
		b.recorder.buffer.Write(records[moved].Class, records[moved].Payload)
		room -= len(records[moved].Payload)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = slices.Delete(b.records, 0, moved)
	b.moved += uint64(moved)
}

// movePartWithin returns when ctx ends, even if a blocking buffer has no room yet.
func (b *backlog) movePartWithin(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		b.movePart()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (b *backlog) movePartOnTime() {
	r := b.recorder
	if r.stopped.Load() {
		return
	}
	if r.export == nil || !r.export.IsBehind() {
		b.movePart()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hasTimer = len(b.records) > 0
	if b.hasTimer {
		time.AfterFunc(backlogPace, b.movePartOnTime)
	}
}

// flushExport exports what has ended, and then the backlog as that leaves it.
func (r *Recorder) flushExport(ctx context.Context) error {
	flushed, _ := r.backlog.counts()
	err := r.export.Flush(ctx)
	moved, waiting := r.backlog.counts()
	for due := moved + waiting; flushed < due && err == nil; {
		r.backlog.movePartWithin(ctx)
		flushed, _ = r.backlog.counts()
		err = r.export.Flush(ctx)
	}
	return err
}

// flushBacklog takes at most a quarter of the time that Shutdown has. The last pass tells of a failure.
func (r *Recorder) flushBacklog(ctx context.Context) {
	r.explainLastKept(ctx)
	if _, waiting := r.backlog.counts(); waiting == 0 {
		return
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/4)
	defer cancel()
	_ = r.flushExport(ctx)
}

func (r *Recorder) reportUnsentBacklog() {
	if _, waiting := r.backlog.counts(); waiting > 0 {
		otel.Handle(fmt.Errorf("spanmark: slow or kept traces lack %d waits and pauses, "+
			"which were yet to be exported at Shutdown; a snapshot has them", waiting))
	}
}
