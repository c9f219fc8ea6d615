package inside

import (
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// An Omission counts some markers that are left out, and has the longest time that one of them accounts for.
type Omission struct{ Count, Longest int64 }

// Add counts a marker that accounts for so many nanoseconds.
func (o *Omission) Add(weight int64) { o.Merge(Omission{1, weight}) }

// Merge counts the markers of another.
func (o *Omission) Merge(other Omission) {
	o.Count += other.Count
	o.Longest = max(o.Longest, other.Longest)
}

// NameLeftOut is the name of an omission's marker under a span.
const NameLeftOut = "waits left out"

// The fields of an omission's marker.
const (
	KeyOmittedCount   = "go.omitted.count"
	KeyOmittedLongest = "go.omitted.longest"
)

var omissionSchema = &marker.Schema{Type: "go.omitted", Fields: []marker.Field{
	{Key: KeyOmittedCount, Label: "Markers", Format: marker.FormatInteger, InLabel: true},
	{Key: KeyOmittedLongest, Label: "Longest", Format: marker.FormatDuration},
}}

// Marker returns an instant that tells of the omission.
func (o *Omission) Marker(name string, thread marker.Thread) *marker.Marker {
	return &marker.Marker{
		Name: name, Category: "GC", Schema: omissionSchema, Thread: thread,
		Fields: []attribute.KeyValue{
			attribute.Int64(KeyOmittedCount, o.Count), attribute.Int64(KeyOmittedLongest, o.Longest),
		},
	}
}

// Found counts the waits, stacks and assists that the span has, and that are yet to be yielded.
func (s *Span) Found() int { return s.own.len() + s.background.len() }

// Trim leaves the span so many of those, the longest. A marker under the span will count the others, and
// the time of the waits among them joins that of the short waits.
func (s *Span) Trim(room int) (leftOut Omission) {
	excess := s.Found() - room
	if excess <= 0 {
		return leftOut
	}
	weights := append(s.own.weights(), s.background.weights()...)
	slices.Sort(weights)
	longest := weights[excess-1]
	shorter, _ := slices.BinarySearch(weights, longest)
	equal := excess - shorter // So many go of those that are as long as the longest that goes.
	goes := func(weight int64) bool {
		if weight == longest {
			equal--
			return equal >= 0
		}
		return weight < longest
	}
	s.leaveOut(&s.background, goes)
	s.leaveOut(&s.own, goes)
	return Omission{int64(excess), longest}
}

// weights returns the time that each wait, stack and assist accounts for.
func (f *findings) weights() (weights []int64) {
	for _, w := range f.long {
		weights = append(weights, w.duration())
	}
	for _, s := range f.samples {
		weights = append(weights, s.weight())
	}
	for _, assist := range f.assists {
		weights = append(weights, assist.duration())
	}
	return weights
}

// leaveOut removes and counts those of a span's findings for whose weight goes is true.
func (s *Span) leaveOut(f *findings, goes func(weight int64) bool) {
	countIfGoes := func(weight int64) bool {
		isGone := goes(weight)
		if isGone {
			f.leftOut.Add(weight)
		}
		return isGone
	}
	f.long = slices.DeleteFunc(f.long, func(w *wait) bool {
		isGone := countIfGoes(w.duration())
		if isGone && !s.isOwnWork(w) {
			f.short[w.cause] += w.duration()
		}
		return isGone
	})
	maps.DeleteFunc(f.samples, func(_ string, s *samples) bool { return countIfGoes(s.weight()) })
	f.assists = slices.DeleteFunc(f.assists, func(assist period) bool { return countIfGoes(assist.duration()) })
}
