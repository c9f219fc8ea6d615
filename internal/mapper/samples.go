package mapper

import (
	"math"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A file may have a sample for each few milliseconds of each thread, and a recorder has some for each snapshot of
// an open span. So the samples of one span that differ only in time and weight become one event, at the first.

// A sampleKey is all of a sample but its time and its sums.
type sampleKey struct {
	traits
	packed string
	group  nestKey
}

func isSummed(key attribute.Key, value attribute.Value) bool {
	return (key == marker.KeySampleWeight || key == marker.KeySampleCount) && value.Type() == attribute.INT64
}

func (n *node) sampleKey() sampleKey {
	c := n.content
	others := make([]byte, 0, 64)
	for packed := c.packed; packed != ""; {
		_, key, value, rest := c.shape.nextField(packed)
		field := packed[:len(packed)-len(rest)]
		if isSummed(key, wire.ValueOf(value)) { // The value of a number has a length of one byte, which becomes zero.
			others = append(append(others, field[:len(field)-len(value)-1]...), 0)
		} else {
			others = append(others, field...)
		}
		packed = rest
	}
	return sampleKey{*c.traits, string(others), n.relations.group.nestKey}
}

// isSample reports whether an instant has a stack and a weight, and no links.
func (n *node) isSample() bool {
	c := n.content
	hasStack := c.Stack != "" || c.Name == marker.TypeSample // That of a recorder has its stack among its fields.
	if !hasStack || n.rare() != nil {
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

// mergeSamples takes the events of one span by time. It returns them without the repeats of samples,
// and those by the sample that stands for them.
func mergeSamples(events []*node) (firsts []*node, repeats map[*node][]*node) {
	if !slices.ContainsFunc(events, (*node).isSample) {
		return events, nil
	}
	byKey := map[sampleKey]*node{}
	repeats = map[*node][]*node{}
	for _, n := range events {
		if n.isSample() {
			key := n.sampleKey()
			if first, isRepeat := byKey[key]; isRepeat {
				repeats[first] = append(repeats[first], n)
				continue
			}
			byKey[key] = n
		}
		firsts = append(firsts, n)
	}
	return firsts, repeats
}

// encodeWithRepeats adds an event to a span. A sample has the sums of its repeats too.
func (e *engine) encodeWithRepeats(span *Encoded, first *node, repeats []*node) {
	if len(repeats) == 0 {
		e.encodeEvent(span, first)
		return
	}
	all := first.content.appendFields(nil)
	var ofRepeat []attribute.KeyValue
	for _, repeat := range repeats {
		ofRepeat = repeat.content.appendFields(ofRepeat[:0])
		addSums(all, ofRepeat)
	}
	merged := *first
	merged.content = &content{traits: first.content.traits}
	e.pack(merged.content, all)
	e.encodeEvent(span, &merged)
	for _, repeat := range repeats {
		span.Markers = append(span.Markers, repeat.number)
	}
	span.Events += len(repeats)
}

// addSums adds the weight and the count of one sample's fields to those of another with the same key.
func addSums(to, from []attribute.KeyValue) {
	for i, more := range from {
		if isSummed(more.Key, more.Value) {
			sum, added := max(to[i].Value.AsInt64(), 0), max(more.Value.AsInt64(), 0)
			to[i] = more.Key.Int64(sum + min(added, math.MaxInt64-sum))
		}
	}
}
