package recording

import (
	"io"
	"math"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A Series reads recordings that may be of one process at different times, as
// its buffer and its snapshots are. It leaves out what it has yielded in the
// same or a later state. So give it those of a process in a row, and the latest
// first: see [Identify]. The zero value is ready.
type Series struct {
	run uint64
	// yielded is of the run's earlier recordings, and fresh of the last one. The
	// map is made only once there is a second.
	yielded map[record.IDs]int64
	fresh   []state
	repeats int
}

// A state is a span or marker as of a time, which is the latest possible once it has ended.
type state struct {
	record.IDs
	asOf int64
}

// Read is the package's Read, and returns how many records it left out.
func (s *Series) Read(r io.Reader, opt format.Options, sink format.Sink) (repeats int, err error) {
	s.repeats = 0
	err = read(r, opt, sink, s)
	return s.repeats, err
}

// begin comes before the records of a run.
func (s *Series) begin(run uint64) {
	if run != s.run {
		s.run, s.yielded, s.fresh = run, nil, s.fresh[:0]
	}
	if s.yielded == nil && len(s.fresh) > 0 {
		s.yielded = map[record.IDs]int64{}
	}
	for _, f := range s.fresh {
		s.yielded[f.IDs] = f.asOf
	}
	s.fresh = s.fresh[:0]
}

func (y *yielder) isRepeat(ids record.IDs, unfinished bool) bool {
	s := y.series
	if s == nil {
		return false
	}
	now := state{ids, math.MaxInt64}
	if unfinished {
		now.asOf = y.last
	}
	if asOf, ok := s.yielded[ids]; ok && asOf >= now.asOf {
		s.repeats++
		return true
	}
	s.fresh = append(s.fresh, now)
	return false
}

// Identify returns the run that a file's first bytes are of, and the last time
// at which its process was known to run.
func Identify(head []byte) (run uint64, last int64, ok bool) {
	runs, _, _ := ring.Scan(head) // Most of the file is missing.
	if len(runs) == 0 {
		return 0, 0, false
	}
	return runs[0].ID, runs[0].Status.Time, true
}
