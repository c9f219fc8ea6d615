package bridge

import (
	"io"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Snapshot writes a recording of all that the buffer holds, exported or not,
// with the spans that are still open. The program goes on recording meanwhile.
// By custom the file's name ends in .spanmark.
func (r *Recorder) Snapshot(w io.Writer) error { return r.SnapshotOf(w, Selection{}) }

// A Selection is part of a buffer. The zero value is all of it.
type Selection struct {
	// Last leaves out what ended longer ago than this.
	Last time.Duration
	// Trace leaves out all other traces, and markers that have none.
	Trace trace.TraceID
	// Stacks gives each open span the stack of its goroutine. That stops the program for
	// as long as it takes to list all goroutines.
	Stacks bool
}

// SnapshotOf is [Recorder.Snapshot] for part of the buffer.
func (r *Recorder) SnapshotOf(w io.Writer, part Selection) error {
	ofOpenSpans := r.hooks.Run()
	var settler record.Settler
	selection := ring.Selection{Definitions: r.dictionary.Entities, Tidy: func(payload []byte) []byte {
		if record.KindOf(payload) == record.KindPack { // Its markers are among the pending ones.
			return nil
		}
		// A value that the program has replaced must not leave the process.
		if s, ok := record.AsSpan(payload); ok {
			payload, _ = settler.Append(nil, s, r.countLimits())
		}
		return payload
	}}
	if part.Stacks {
		stacks := r.takeStands(part.Trace).records()
		selection.Definitions = func() [][]byte { return append(r.dictionary.Entities(), stacks...) }
	}
	if part.Last != 0 || part.Trace.IsValid() {
		since := clock.Now().Unix() - int64(part.Last)
		selection.Keep = func(payload []byte, open bool) bool {
			if record.KindOf(payload) == record.KindExplained {
				return false // It can name another trace, and would void markers that this part lacks.
			}
			last, traceID, ok := record.Describe(payload)
			return !ok || (part.Last <= 0 || open || last >= since) && (!part.Trace.IsValid() || traceID == part.Trace)
		}
	}
	selection.Pending = append(r.derived.aside.Records(), ofOpenSpans...)
	return r.buffer.Snapshot(w, selection)
}
