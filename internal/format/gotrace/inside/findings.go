package inside

import "github.com/spanmark/spanmark/internal/recorder/record"

// findings are what some goroutines did in a span.
type findings struct {
	// long has waits, which do not change once they have ended.
	long  []*wait
	short [causeCount]int64
	// samples has those of each stack, by its text.
	samples map[string]*samples
	assists []period
	leftOut Omission
	origins []record.IDs
}

// samples have one stack. first and last are times.
type samples struct{ first, last, goroutine, count int64 }

func (s *samples) weight() int64 { return s.count * SampleWeight }

// splitAt takes the samples to be spread evenly, since only two of their times are known.
func (s *samples) splitAt(time int64) (earlier, later samples) {
	switch {
	case time < s.first:
		return samples{}, *s
	case time >= s.last:
		return *s, samples{}
	}
	share := float64(time-s.first) / float64(s.last-s.first)
	earlier, later = *s, *s
	earlier.last, earlier.count = time, 1+int64(share*float64(s.count-1))
	later.first, later.count = time+1, s.count-earlier.count
	return earlier, later
}

// len counts the findings that become a marker each.
func (f *findings) len() int { return len(f.long) + len(f.samples) + len(f.assists) }

func (f *findings) addSamples(stack string, more samples) {
	if more.count == 0 {
		return
	}
	if f.samples == nil {
		f.samples = map[string]*samples{}
	}
	if have := f.samples[stack]; have != nil {
		have.first, have.last = min(have.first, more.first), max(have.last, more.last)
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
		_, later := s.splitAt(after)
		other.addSamples(stack, later)
	}
	for _, assist := range f.assists {
		if assist.end > after {
			other.assists = append(other.assists, assist)
		}
	}
	other.leftOut.Merge(f.leftOut)
	other.addOrigins(f.origins)
}

func (f *findings) clone() (copied findings) {
	f.copyTo(&copied, 0)
	return copied
}

// moveLaterTo gives another span's findings the waits, samples and assists that began after a time.
func (f *findings) moveLaterTo(other *findings, after int64) {
	all := *f
	*f = findings{short: all.short, leftOut: all.leftOut, origins: all.origins}
	ownerOf := func(start int64) *findings {
		if start > after {
			return other
		}
		return f
	}
	for _, w := range all.long {
		owner := ownerOf(w.start)
		owner.long = append(owner.long, w)
	}
	for stack, s := range all.samples {
		earlier, later := s.splitAt(after)
		f.addSamples(stack, earlier)
		other.addSamples(stack, later)
	}
	for _, assist := range all.assists {
		owner := ownerOf(assist.start)
		owner.assists = append(owner.assists, assist)
	}
}
