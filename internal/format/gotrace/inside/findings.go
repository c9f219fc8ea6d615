package inside

import (
	"maps"
	"slices"
)

// findings are what some goroutines did in a span.
type findings struct {
	// long has waits, which do not change once they have ended.
	long  []*wait
	short [causeCount]int64
	// samples has those of each stack, by its text.
	samples map[string]*samples
	assists []period
	leftOut Omission
}

type samples struct{ first, goroutine, count int64 }

// len counts the findings that become a marker each.
func (f *findings) len() int { return len(f.long) + len(f.samples) + len(f.assists) }

func (f *findings) addSamples(stack string, more samples) {
	if f.samples == nil {
		f.samples = map[string]*samples{}
	}
	if have := f.samples[stack]; have != nil {
		have.first = min(have.first, more.first)
		have.count += more.count
		return
	}
	f.samples[stack] = &more
}

// moveTo gives another span's findings all that ended after a time.
func (f *findings) moveTo(other *findings, after int64) {
	// Findings can be handed back through any number of spans, so only the fewer are copied.
	if after == 0 && f.len() > other.len() {
		*f, *other = *other, *f
	}
	f.copyTo(other, after)
	*f = findings{}
}

func (f *findings) copyTo(other *findings, after int64) {
	for _, w := range f.long {
		if w.end > after {
			other.long = append(other.long, w)
		}
	}
	for cause, sum := range f.short {
		other.short[cause] += sum
	}
	for stack, s := range f.samples {
		if s.first > after {
			other.addSamples(stack, *s)
		}
	}
	for _, assist := range f.assists {
		if assist.end > after {
			other.assists = append(other.assists, assist)
		}
	}
	other.leftOut.Merge(f.leftOut)
}

func (f *findings) clone() (copied findings) {
	f.copyTo(&copied, 0)
	return copied
}

// deleteFunc removes each wait, stack and assist for which isLeftOut is true. That is given the time it accounts for.
func (f *findings) deleteFunc(isLeftOut func(weight int64) bool) {
	f.long = slices.DeleteFunc(f.long, func(w *wait) bool { return isLeftOut(w.duration()) })
	maps.DeleteFunc(f.samples, func(_ string, s *samples) bool { return isLeftOut(s.count * SampleWeight) })
	f.assists = slices.DeleteFunc(f.assists, func(assist period) bool { return isLeftOut(assist.duration()) })
}
