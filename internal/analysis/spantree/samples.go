package spantree

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/spanmark/spanmark/marker"
)

// IsSum reports whether the event stands for no one moment: it is a sample, which is any event
// with a weight, or a sum of short waits.
func (e Event) IsSum() bool {
	_, hasWeight := e.Attributes.Get(marker.KeySampleWeight)
	return hasWeight || e.IsShortWaits()
}

// IsShortWaits reports whether the event is a sum of short waits.
func (e Event) IsShortWaits() bool { return typeOf(e.Attributes) == marker.TypeShortWaits }

// Sums yields the span's events that are sums, and those that its carriers hold. A carrier
// itself has none.
func (s Span) Sums() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		if !s.tree.hasInsides || s.node().role == carrierRole {
			return
		}
		holders := []Span{s}
		for child := range s.Children() {
			if child.node().role == carrierRole {
				holders = append(holders, child)
			}
		}
		for _, holder := range holders {
			for e := range holder.Events() {
				if e.IsSum() && !yield(e) {
					return
				}
			}
		}
	}
}

// A Sample is a stack at which a span's code was seen running.
type Sample struct {
	// Stack is in the form of [marker.KeyStack].
	Stack string
	// Time is when the stack was first seen, by the corrected clock.
	Time int64
	// Weight is the CPU time that it stands for, which is above zero.
	Weight time.Duration
	// Background says that it most likely took none of the span's time.
	Background bool
}

// Samples returns the span's samples by time. They include those of goroutines that the span
// started, so their weights can add up to more than its self time.
func (s Span) Samples() (samples []Sample) {
	if !s.tree.hasInsides {
		return nil
	}
	for e := range s.Sums() {
		stack, _ := e.Attributes.Get(marker.KeyStack)
		weight, _ := e.Attributes.Get(marker.KeySampleWeight)
		background, _ := e.Attributes.Get(marker.KeyWaitBackground)
		if weight.Int() > 0 {
			samples = append(samples, Sample{stack.Str(), s.TimeOf(e), time.Duration(weight.Int()), background.Bool()})
		}
	}
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.Time, b.Time) })
	return samples
}

// Apportion changes the weights of a span's samples into their shares of a part of its self
// time, and returns what is left of the part. Samples that weigh more than the self time are
// scaled down, and leave nothing.
func Apportion(samples []Sample, part, self time.Duration) (left time.Duration) {
	var total time.Duration
	for _, s := range samples {
		total = Add(total, s.Weight)
	}
	whole := max(total, self)
	// To round the running sum, and not each share, loses no nanosecond.
	var weighed, given time.Duration
	for i := range samples {
		weighed = Add(weighed, samples[i].Weight)
		due := Scale(part, weighed, whole)
		samples[i].Weight = due - given
		given = due
	}
	return part - given
}

// Scale returns d times part over whole, rounded down. The part is at most the whole, and none
// of the three is negative.
func Scale(d, part, whole time.Duration) time.Duration {
	if whole == 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(d), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return time.Duration(quotient)
}
