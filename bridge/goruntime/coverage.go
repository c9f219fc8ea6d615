package goruntime

import "slices"

// A coverage has the periods that the windows of snapshots have covered, in order. They do not touch.
type coverage []period

// maxCovered bounds a coverage. A span from before its periods counts as not explained.
const maxCovered = 1024

func (c *coverage) add(window period) {
	if len(*c) > 0 && window.start <= c.last() {
		(*c)[len(*c)-1].end = window.end
		return
	}
	if len(*c) == maxCovered {
		*c = slices.Delete(*c, 0, 1)
	}
	*c = append(*c, window)
}

// last returns the Unix time of the last snapshot, or zero.
func (c *coverage) last() int64 { return c.lastFor(never) }

// lastFor returns the time up to which snapshots have explained a span with some end, or zero.
// One whose window began after that end has not seen the span.
func (c *coverage) lastFor(spanEnd int64) int64 {
	for _, covered := range slices.Backward(*c) {
		if covered.start < spanEnd {
			return covered.end
		}
	}
	return 0
}
