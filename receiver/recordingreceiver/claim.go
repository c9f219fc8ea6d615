package recordingreceiver

import (
	"context"
	"errors"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// isRecording goes by the name, so that other files can lie on a file system without locks.
func isRecording(path string) bool { return filepath.Ext(path) == ".spanmark" }

// shipClaimed sends what the mapped file of an ended process still owes, and notes in
// the file what the pipeline takes. So the service's next run, or another Collector, sends
// only the rest. It reports false if the file cannot take such notes.
func (r *recordingReceiver) shipClaimed(ctx context.Context, f *file) bool {
	if !isRecording(f.path) {
		return false
	}
	claim, err := rundir.NewClaim(f.path)
	if err != nil {
		return errors.Is(err, rundir.ErrHeld) // Then the next scan looks again.
	}
	f.progress = progress{}
	sum, err := r.sendOwed(ctx, f, claim)
	r.conclude(ctx, f, sum, sum.Spans, errors.Join(err, claim.Release()))
	return true
}

func (r *recordingReceiver) sendOwed(ctx context.Context, f *file, claim *rundir.Claim) (input.Summary, error) {
	// What the pipeline refuses stays owed.
	isRefused := false
	opt := r.options
	opt.Stdin = claim.Content()
	opt.Owed = &input.OwedOptions{Reveal: r.cfg.RevealAttributes, Yielded: func(records []ring.Position) error {
		if isRefused {
			isRefused = false
			return nil
		}
		return claim.Acknowledge(0, records, ring.Counts{})
	}}
	deliver := func(td ptrace.Traces) error {
		dropped, err := r.deliver(ctx, f, td)
		f.progress.Dropped += dropped
		isRefused = isRefused || dropped > 0
		return err
	}
	// Each batch is delivered by itself, so that it has been when its records are noted.
	return input.NewReader(opt).Read(ctx, "-", func(b otlpdata.Batch) error {
		return r.inRequests(func(add func(otlpdata.Batch) error) error { return add(b) }, deliver)
	})
}
