package inside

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

func (s *samples) weight() int64 { return s.count * SampleWeight }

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

// moveLaterTo gives another span's findings the waits, stacks and assists that began after a time.
func (f *findings) moveLaterTo(other *findings, after int64) {
	all := *f
	*f = findings{short: all.short, leftOut: all.leftOut}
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
		ownerOf(s.first).addSamples(stack, *s)
	}
	for _, assist := range all.assists {
		owner := ownerOf(assist.start)
		owner.assists = append(owner.assists, assist)
	}
}
