package input

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/replay"
)

// A history is what a [Reader] has yielded, in one table. The identity of a span
// stands for all that the span says. That of a recording's record, which is not
// yet mapped, stands for its run, its ids and the time of its state.
type history struct {
	seed uint64
	seen seenSet

	// run is the process whose recording was read last.
	run uint64
	// times are those of the states in the run's earlier recordings. There are
	// few: [recording.Ended], and the last time of each recording.
	times []int64
	// pending has the records of the last recording. They enter the table only if
	// another of the run follows, since records of one recording may share ids.
	pending []state
	// outcomes is what the run's recordings so far know.
	outcomes replay.Outcomes
	// leftOut counts the records of the current input that an earlier recording of their
	// process gave. Snapshots overlap by nature, so that is no loss, and is not told.
	leftOut int
}

// A state is a span or a marker of a recording as of a time.
type state struct {
	ids  record.IDs
	asOf int64
}

var _ recording.History = (*history)(nil)

func newHistory() *history { return &history{seed: rand.Uint64()} }

// Begin implements [recording.History].
func (h *history) Begin(run *replay.Run) {
	if run.ID != h.run {
		h.run, h.times, h.pending, h.outcomes = run.ID, nil, h.pending[:0], replay.Outcomes{}
	}
	h.outcomes = run.Follow(h.outcomes)
	for _, s := range h.pending {
		h.seen.add(h.identify(s))
		if !slices.Contains(h.times, s.asOf) {
			h.times = append(h.times, s.asOf)
		}
	}
	h.pending = h.pending[:0]
}

// IsRepeat implements [recording.History].
func (h *history) IsRepeat(ids record.IDs, asOf int64) bool {
	for _, earlier := range h.times {
		if earlier >= asOf && h.seen.has(h.identify(state{ids, earlier})) {
			h.leftOut++
			return true
		}
	}
	h.pending = append(h.pending, state{ids, asOf})
	return false
}

func (h *history) identify(s state) identity {
	word := binary.LittleEndian.Uint64
	digest := h.seed
	for _, part := range [...]uint64{h.run, word(s.ids.Trace[:8]), word(s.ids.Trace[8:]), uint64(s.asOf)} {
		digest = mix(digest, part)
	}
	id := word(s.ids.Span[:])
	return identity{id, mix(digest, id)}
}
