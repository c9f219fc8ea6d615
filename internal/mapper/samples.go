package mapper

import (
	"math"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A file may have a sample for each few milliseconds of each thread. So the samples of one span
// that differ only in their times become one event, at the first of those times.

// A sampleKey is all of a sample but its time.
type sampleKey struct {
	traits
	packed string
	group  *nestGroup
}

// isSample reports whether an instant has a stack and a weight, and no links.
func (n *node) isSample() bool {
	c := n.content
	if c.Stack == "" || n.rare() != nil {
		return false
	}
	for packed := c.packed; packed != ""; {
		_, key, _, rest := c.shape.nextField(packed)
		if key == marker.KeySampleWeight {
			return true
		}
		packed = rest
	}
	return false
}

// mergeSamples takes the events of one span by time, and returns them without the repeats of
// samples. It notes those in e.out.repeats.
func (e *engine) mergeSamples(events []*node) []*node {
	if !slices.ContainsFunc(events, (*node).isSample) {
		return events
	}
	firsts := map[sampleKey]*node{}
	e.out.repeats = map[*node][]*node{}
	return slices.DeleteFunc(events, func(n *node) bool {
		if !n.isSample() {
			return false
		}
		key := sampleKey{*n.content.traits, n.content.packed, n.relations.group}
		first, isRepeat := firsts[key]
		if isRepeat {
			e.out.repeats[first] = append(e.out.repeats[first], n)
		} else {
			firsts[key] = n
		}
		return isRepeat
	})
}

// multiplied returns the content of a sample that stands for so many like it.
func (e *engine) multiplied(sample *content, times int64) *content {
	all := sample.appendFields(nil)
	for i, f := range all {
		isSummed := f.Key == marker.KeySampleWeight || f.Key == marker.KeySampleCount
		if isSummed && f.Value.Type() == attribute.INT64 {
			each := min(max(f.Value.AsInt64(), 0), math.MaxInt64/times)
			all[i] = f.Key.Int64(each * times)
		}
	}
	sum := &content{traits: sample.traits}
	e.pack(sum, all)
	return sum
}

// encodeRepeated adds a sample to the span that is being written, with its repeats in it.
func (e *engine) encodeRepeated(first *node, repeats []*node) {
	s := &e.out.span
	merged := *first
	merged.content = e.multiplied(first.content, int64(1+len(repeats)))
	e.encodeEvent(&s.Encoded, &merged)
	for _, repeat := range repeats {
		s.Markers = append(s.Markers, repeat.number)
		e.release(repeat)
	}
	s.Events += len(repeats)
	e.stats.Merged += int64(len(repeats))
}
