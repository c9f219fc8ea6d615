package bridge

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// A lineGate keeps log lines from harming the export.
//
// Outside flight mode, lines that are not exported share the ring with spans that wait for a
// backend. So they get their room in shares of an eighth of the buffer, and a new share only
// when every span from before the last one is delivered or lost. Thus at most two shares are
// written after a span that still waits.
//
// With [WithBlocking], a write waits for the export, which may be the one that logs. So a line
// waits only briefly.
type lineGate struct {
	// left is what remains of the current share, in bytes.
	left atomic.Int64
	// nextLook is the earliest monotonic time for another look at the counts of spans, or
	// zero for any time.
	nextLook atomic.Int64
	// mu is held during such a look, and guards spansBefore: the number of spans that had
	// been recorded when the current share began.
	mu          sync.Mutex
	spansBefore uint64

	// stalled counts the lines that still wait for room, although their callers have gone on.
	stalled atomic.Int64
	// dropped counts the lines that were turned away since the last that was let in.
	dropped atomic.Int64
}

const (
	sharesInBuffer = 8
	timePerLook    = 10 * time.Millisecond
	longestWait    = 100 * time.Millisecond
)

// writeLine puts a line in the ring, or drops it. It reports nothing through otel.Handle,
// whose handler may log.
func (r *Recorder) writeLine(class ring.Class, line record.Marker) {
	g := &r.lines
	needsShare := class.IsUnsampled() && r.export != nil && r.config.flight == nil
	if needsShare && !g.takeRoom(r, len(line)) {
		g.dropped.Add(1)
		return
	}
	var droppedBefore int64
	if g.dropped.Load() > 0 {
		droppedBefore = g.dropped.Swap(0)
		count := attribute.Int64(marker.KeyDroppedLines, droppedBefore)
		line = record.AppendOwnAttribute(line, &count, wire.NoLimits)
	}
	switch {
	case r.buffer.TryWrite(class, line):
	case !r.config.export.Blocking:
		if !r.buffer.Write(class, line) {
			g.dropped.Add(droppedBefore + 1)
		}
	case g.stalled.Load() == 0:
		g.writeOrGoOn(r.buffer, class, slices.Clone(line))
	default:
		r.buffer.Drop(class)
		g.dropped.Add(droppedBefore + 1)
	}
}

// takeRoom reports whether a line fits the current share, or a new one.
func (g *lineGate) takeRoom(r *Recorder, size int) bool {
	if g.left.Add(-int64(size)) >= 0 {
		return true
	}
	now := clock.Now().Monotonic
	if next := g.nextLook.Load(); next != 0 && now < next {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.left.Load() >= 0 { // Another goroutine has begun a share.
		return true
	}
	spans := r.Stats().Spans
	if spans.Exported+spans.Lost() < g.spansBefore {
		g.nextLook.Store(now + int64(timePerLook))
		return false
	}
	g.spansBefore = spans.Recorded
	g.left.Store(int64(r.config.bufferSize/sharesInBuffer - size))
	return true
}

// writeOrGoOn writes to a blocking buffer. If that takes long, the write goes on without its caller.
func (g *lineGate) writeOrGoOn(buffer *ring.Buffer, class ring.Class, line []byte) {
	written := make(chan struct{})
	go func() {
		buffer.Write(class, line)
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(longestWait):
		g.stalled.Add(1)
		go func() {
			<-written
			g.stalled.Add(-1)
		}()
	}
}
