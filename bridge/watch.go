package bridge

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// WithSnapshotOnHang writes a snapshot to dir when a span has been open for
// longer than after, and reports the file through [otel.Handle]. A span causes
// one snapshot at most, and snapshots are at least after apart.
func WithSnapshotOnHang(after time.Duration, dir string) Option {
	return func(c *config) { c.hang = &hangTrigger{after: after, dir: dir} }
}

type hangTrigger struct {
	after time.Duration
	dir   string
	// seen has the spans that were overdue in the last snapshot.
	seen map[record.IDs]bool
	last time.Time
}

func (r *Recorder) watch() {
	if r.file != nil {
		r.watcher.Go(func() { r.buffer.Beat(r.stop) })
	}
	if h := r.config.hang; h != nil {
		r.every(min(max(h.after/4, time.Millisecond), time.Second), func() { h.check(r) })
	}
}

func (r *Recorder) every(period time.Duration, do func()) {
	r.watcher.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-r.stop:
				return
			}
		}
	})
}

func (r *Recorder) stopWatching(ctx context.Context) error {
	close(r.stop)
	err := r.chores.close(ctx)
	if err == nil {
		r.watcher.Wait()
	}
	return err
}

func (h *hangTrigger) check(r *Recorder) {
	if time.Since(h.last) < h.after || !r.chores.enter() {
		return
	}
	defer r.chores.leave()
	overdue, deadline := map[record.IDs]bool{}, clock.Now().Unix()-int64(h.after)
	var name string
	var fresh bool
	r.buffer.VisitOpen(func(payload []byte) {
		if s, ok := record.AsSpan(payload); ok && s.Start() < deadline {
			overdue[s.IDs()] = true
			if !fresh && !h.seen[s.IDs()] {
				name, fresh = s.Name(), true
			}
		}
	})
	if !fresh {
		return
	}
	h.seen, h.last = overdue, time.Now()
	r.prune(h.dir)
	path, err := rundir.NewPath(h.dir, "hang")
	if err == nil {
		err = atomicfile.Write(path, 0o600, r.Snapshot)
	}
	report := fmt.Errorf("spanmark: span %q has been open for over %v; wrote %s", name, h.after, path)
	if err != nil {
		report = fmt.Errorf("spanmark: span %q has been open for over %v, and its snapshot failed: %w",
			name, h.after, err)
	}
	go otel.Handle(report) // The handler may call Shutdown, which waits for this goroutine.
}
