package bridge

import (
	"fmt"
	"runtime"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// WithDir makes the buffer a new mapped file in dir, which holds the latest
// spans and markers however the process ends. The next run sends what this one has
// not: see [WithoutRecovery]. Processes can share dir. The default is SPANMARK_DIR.
//
// If dir has no room or cannot be used, the recorder says so through [otel.Handle],
// and records in memory.
func WithDir(dir string) Option { return func(c *config) { c.dir = dir } }

// WithDirBudget bounds the recordings that ended processes have left in the
// folders of [WithDir] and [WithSnapshotOnHang]. The default is 256 MiB.
//
// Before a file is added, the ended ones shrink to what they hold. If they still do not fit,
// the empty ones are removed, then those that were delivered, then snapshots, and last those
// that owe spans or hold a crash, which is reported. The newest run and snapshot always stay.
func WithDirBudget(bytes int64) Option { return func(c *config) { c.dirBudget = bytes } }

func (r *Recorder) openBuffer() {
	c := &r.config
	layout := ring.Config{
		Size: c.bufferSize, Destinations: len(c.export.Targets), Flight: c.flight != nil, Block: c.export.Blocking,
		Service: c.service, Flags: c.flags(),
	}
	if c.dir == "" {
		r.buffer = ring.New(layout)
		return
	}
	r.prune(c.dir)
	file, err := rundir.Create(c.dir, c.bufferSize)
	if err != nil {
		// Tracing must not keep a service from starting.
		otel.Handle(fmt.Errorf("spanmark: recording in memory, which a crash loses: no file in %s: %w", c.dir, err))
		r.buffer = ring.New(layout)
		return
	}
	layout.Mapped = file.Memory
	r.buffer, r.file = ring.New(layout), file
	// A span can be ended at any time after Shutdown, so only the collector
	// knows when the memory is no longer written to.
	runtime.AddCleanup(r.buffer, func(f *rundir.File) { _ = f.Memory.Unmap() }, file)
}

func (r *Recorder) prune(dir string) {
	if err := rundir.Prune(dir, r.config.dirBudget); err != nil {
		otel.Handle(fmt.Errorf("spanmark: pruning old recordings: %w", err))
	}
}

func (r *Recorder) releaseFile() error {
	if r.file == nil {
		return nil
	}
	return r.file.Release()
}
