package inside

import (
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

// Trim leaves the span so many of those, the longest. A marker under the span will count the others.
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
	for _, found := range []*findings{&s.background, &s.own} {
		found.deleteFunc(func(weight int64) bool {
			if weight > longest || weight == longest && equal == 0 {
				return false
			}
			if weight == longest {
				equal--
			}
			found.leftOut.Add(weight)
			return true
		})
	}
	return Omission{int64(excess), longest}
}

func (f *findings) weights() (weights []int64) {
	f.deleteFunc(func(weight int64) bool {
		weights = append(weights, weight)
		return false
	})
	return weights
}
