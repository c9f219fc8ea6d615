package recordingreceiver

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/collector/refusal"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

// isRecording goes by the name, so that other files can lie on a file system without locks.
func isRecording(path string) bool { return filepath.Ext(path) == ".spanmark" }

// claimOf claims a file, if it is the mapped file of an ended process and can be written to.
func claimOf(path string) (*rundir.Claim, error) {
	if !isRecording(path) {
		return nil, rundir.ErrNoLedger
	}
	return rundir.NewClaim(path)
}

// sendClaimed sends what the mapped file of an ended process still owes, and notes in
// the file what the pipeline takes. So the service's next run, or another Collector, sends
// only the rest. It releases the claim.
func (t *turn) sendClaimed(ctx context.Context, claim *rundir.Claim) (input.Summary, error) {
	f := t.f
	f.progress = progress{Dropped: f.progress.Dropped} // The file itself has the rest.
	notes := claimNotes{claim: claim, owed: map[receipt.SpanIDs]bool{}}

	opt := t.r.options
	opt.Stdin = claim.Content()
	opt.Owed = &input.OwedOptions{Reveal: t.r.cfg.RevealAttributes, Yielded: func(records []input.OwedRecord) error {
		if err := notes.write(records); err != nil {
			return err
		}
		if t.isOver(ctx) {
			return errTurnOver
		}
		return nil
	}}
	deliver := func(td ptrace.Traces) error {
		notes.add(td, t.deliver(ctx, td))
		return nil
	}
	// Each batch is delivered by itself, so that it has been when its records are noted.
	sum, err := input.NewReader(opt).Read(ctx, "-", func(b otlpdata.Batch) error {
		return t.r.inRequests(func(add func(otlpdata.Batch) error) error { return add(b) }, deliver)
	})
	err = errors.Join(err, claim.Release())

	// Only a file's owner can give it its time back. For another user, the notes are a change.
	if info, gone := os.Stat(f.path); gone == nil && os.SameFile(info, f.info) && info.Size() == f.info.Size() {
		f.info = info
	}
	return sum, err
}

// claimNotes gather what became of the requests of one batch, until that is noted in the file.
type claimNotes struct {
	claim *rundir.Claim
	// owed has the spans that were not taken.
	owed          map[receipt.SpanIDs]bool
	rejected      int
	isUnconfirmed bool
}

// add notes a request, of which some parts were taken. They are in order.
func (n *claimNotes) add(td ptrace.Traces, taken []delivery) {
	for _, d := range taken {
		n.rejected += d.rejected
		n.isUnconfirmed = n.isUnconfirmed || !d.isConfirmed
	}
	for _, part := range untaken(td.SpanCount(), taken) {
		for s := range otlpdata.Spans(refusal.Cut(td, part)) {
			n.owed[receipt.IDsOf(s)] = true
		}
	}
}

// write acknowledges those of the batch's records whose spans were taken.
func (n *claimNotes) write(records []input.OwedRecord) error {
	var taken []ring.Position
	for _, record := range records {
		if !n.owed[receipt.SpanIDs{Trace: record.Trace, Span: record.Span}] {
			taken = append(taken, record.Position)
		}
	}
	rejected := ring.Counts{Spans: uint64(n.rejected)}
	isUnconfirmed := n.isUnconfirmed
	clear(n.owed)
	n.rejected, n.isUnconfirmed = 0, false

	if len(taken) == 0 {
		return nil
	}
	// The flag goes first, or a kill could leave a file that looks delivered.
	if isUnconfirmed {
		if err := n.claim.SetFlags(ring.Unconfirmed); err != nil {
			return err
		}
	}
	return n.claim.Acknowledge(0, taken, rejected)
}
