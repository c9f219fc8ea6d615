package gecko

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/termtext"
)

const (
	// maxAlignedSpans keeps the profile of the slowest traces quick to write and to open.
	maxAlignedSpans = 100_000
	// A trace can be read if it takes at least one part in readableShare of the chart's width.
	readableShare = 8
	// firstBands is how many bands decide whether a profile can be read.
	firstBands = 20
)

// WriteSlowestTo writes a profile of only the slowest and the failed traces, each
// moved in time so that all start together. It reads back with the times as given.
// It returns how many traces it shows, and how many there are.
//
// If the profile of [Builder.WriteTo] shows those traces at a scale where they can
// be read, or holds only threads, WriteSlowestTo writes nothing and shown is 0.
func (b *Builder) WriteSlowestTo(w io.Writer) (shown, total int, err error) {
	tree, err := b.tree()
	if err != nil {
		return 0, 0, err
	}
	total = len(tree.Traces())
	traces := tracesToAlign(tree)
	crowded := total > maxBands && tree.Len() > maxAlignedSpans
	if len(traces) == 0 || !crowded && readable(traces, tree.Interval()) {
		return 0, total, nil
	}
	c := b.config.withDefaults()
	c.aligned = true
	which := termtext.Count(total, "trace")
	if len(traces) < total {
		which = fmt.Sprintf("the slowest and failed, %d of %s", len(traces), which)
	}
	c.title += ": " + which + ", moved to start together"
	_, err = writeProfile(w, tree.Aligned(traces), c)
	return len(traces), total, err
}

// tracesToAlign returns the leading traces that fit. It leaves out threads and
// tracks, which mean little apart from what ran at the same time.
func tracesToAlign(tree *spantree.Tree) []spantree.Trace {
	traces := slices.DeleteFunc(leadingTraces(tree.Traces()), isTrack)
	spans := 0
	for i, t := range traces {
		spans += t.Len()
		if spans > maxAlignedSpans {
			return traces[:i]
		}
	}
	return traces
}

// readable reports whether most of the first traces can be read where they are, or
// else would gain little from being moved.
func readable(traces []spantree.Trace, whole spantree.Interval) bool {
	var lengths []time.Duration
	for _, t := range traces[:min(len(traces), firstBands)] {
		lengths = append(lengths, t.Interval().Duration())
	}
	slices.SortFunc(lengths, func(a, b time.Duration) int { return cmp.Compare(b, a) })
	longest, median := lengths[0], lengths[len(lengths)/2]
	return median >= whole.Duration()/readableShare || longest >= whole.Duration()/2
}
