package recording

import (
	"io"
	"math"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A History knows what has been yielded of recordings that may be of one process
// at different times, as its buffer and its snapshots are.
type History interface {
	// Begin comes before the records of a run in one recording, and has the run [replay.Run.Follow] the others.
	Begin(run *replay.Run)
	// IsRepeat reports whether an earlier recording of the run yielded a span or a
	// marker in its state as of a time, or in a later one. If not, it is yielded now.
	IsRepeat(ids record.IDs, asOf int64) bool
}

// Ended is the time of the state of what has ended, which is the latest possible.
const Ended = math.MaxInt64

// ReadNew is [Read] without what the history holds to be a repeat. Give it the
// recordings of a process in a row, and the latest first: see [Identify].
func ReadNew(r io.Reader, opt format.Options, sink format.Sink, history History) error {
	runs, err := Load(r, opt.Limits, sink.Warn)
	if err != nil {
		return err
	}
	isLive := IsLiveFile(opt)
	for _, run := range runs {
		if history != nil {
			history.Begin(run)
		}
		NoteLoss(run, sink.Warn)
		if !isLive {
			NoteEnd(run, sink.Warn)
		}
		if err := yield(run, sink, history); err != nil {
			return err
		}
	}
	return nil
}

func (y *yielder) isRepeat(ids record.IDs, unfinished bool) bool {
	asOf := int64(Ended)
	if unfinished {
		asOf = y.run.Last
	}
	return y.history != nil && y.history.IsRepeat(ids, asOf)
}

// HeadSize is how many of a file's first bytes [Identify] needs.
const HeadSize = ring.HeadSize

// Identify returns the run that a file's first bytes are of, and the last time
// at which its process was known to run.
func Identify(head []byte) (run uint64, last int64, ok bool) {
	runs, _, _ := ring.Scan(head) // Most of the file is missing.
	if len(runs) == 0 {
		return 0, 0, false
	}
	return runs[0].ID, runs[0].Status.Time, true
}
