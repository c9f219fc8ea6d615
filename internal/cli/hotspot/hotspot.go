// Package hotspot says where in the code the time of some spans went: in which functions they
// ran, and where they waited. It sums up their samples and waits by the program's own
// innermost frame.
package hotspot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// A Kind says what happened at a spot.
type Kind int

// The kinds of spot.
const (
	// Running is the samples of one function.
	Running Kind = iota
	// Waiting is the waits of one name at one line.
	Waiting
	// ShortWaits is the waits of one reason that were too short to get a span, or a place.
	ShortWaits
)

// A Spot is a place in the code, with the time that went there.
type Spot struct {
	Kind Kind
	// Name is that of the waits, such as "waiting for sync.Mutex". Only Waiting has one.
	Name string
	// Reason is the [marker.KeyWait] of long or short waits.
	Reason string
	// Background says that the time held no span up, as with the waits of goroutines that a span has started.
	Background bool
	// Frame is zero if no stack is known. For Running, its line is the function's hottest.
	Frame marker.Frame

	// Time is CPU time for Running. Like the time in the background, it adds up over
	// goroutines, and so can be more than the spans lasted.
	Time time.Duration
	// Waits counts the waits of a Waiting spot.
	Waits int
	// Example is the longest of those waits, or its last part if it was cut. For the other kinds
	// it is the span with the largest single part of Time.
	Example spantree.Span

	exampleTime time.Duration
}

// A Tally sums up spots. The zero value is ready.
type Tally struct {
	spots   []Spot
	indexes map[spotKey]int
	// lineTimes has the CPU time of each line of code.
	lineTimes map[marker.Frame]time.Duration
	additions int
}

type spotKey struct {
	kind         Kind
	name, reason string
	background   bool
	frame        marker.Frame
}

// Add adds what went on inside a span itself, and not in its children. A span that
// [spantree.Span.IsPartOfParent] adds nothing, since it counts with its parent. Add reports
// whether it found anything.
func (t *Tally) Add(s spantree.Span) bool {
	if s.IsPartOfParent() {
		return false
	}
	before := t.additions
	var cut cutWait
	if s.IsWait() {
		t.addWait(s, &cut)
	}
	for wait := range s.Waits() {
		t.addWait(wait, &cut)
	}
	for _, sample := range s.Samples() {
		t.addSample(s, sample)
	}
	for e := range s.Sums() {
		if e.IsShortWaits() {
			t.addShortWaits(s, e.Attributes)
		}
	}
	return t.additions > before
}

// A cutWait is the parts so far of a wait that a snapshot or a hang has cut.
type cutWait struct {
	key  spotKey
	end  int64
	time time.Duration
}

// addWait counts the parts of a wait as one. cut is the span's latest wait that had not ended.
func (t *Tally) addWait(wait spantree.Span, cut *cutWait) {
	waited := wait.SelfTime()
	if waited == 0 {
		return
	}
	key := spotKey{
		kind:       Waiting,
		name:       wait.Name(),
		reason:     textOf(wait, marker.KeyWait),
		background: wait.Flag(marker.KeyWaitBackground),
		frame:      ownFrame(textOf(wait, marker.KeyStack)),
	}
	spot := t.add(key, wait, waited)
	if key == cut.key && wait.Interval().Start == cut.end {
		waited = spantree.Add(waited, cut.time)
		spot.offerExample(wait, waited) // Only the last part knows how the wait ended.
	} else {
		spot.Waits++
	}
	if wait.Flag(marker.KeyWaitOngoing) {
		*cut = cutWait{key, wait.Interval().End, waited}
	}
}

func (t *Tally) addSample(s spantree.Span, sample spantree.Sample) {
	line := ownFrame(sample.Stack)
	function := marker.Frame{Function: line.Function, File: line.File}
	spot := t.add(spotKey{kind: Running, background: sample.Background, frame: function}, s, sample.Weight)
	t.lineTimes[line] = spantree.Add(t.lineTimes[line], sample.Weight)
	if t.lineTimes[line] > t.lineTimes[spot.Frame] {
		spot.Frame = line
	}
}

func (t *Tally) addShortWaits(s spantree.Span, sums spantree.Attributes) {
	background, _ := sums.Get(marker.KeyWaitBackground)
	for key, nanos := range sums.All() {
		reason := strings.TrimSuffix(strings.TrimPrefix(key, "wait."), "_ns")
		if key == marker.ShortWaitsKey(reason) && nanos.Int() > 0 {
			spot := spotKey{kind: ShortWaits, reason: reason, background: background.Bool()}
			t.add(spot, s, time.Duration(nanos.Int()))
		}
	}
}

// add adds time to a spot, and returns the spot. The pointer is valid until the next call.
func (t *Tally) add(key spotKey, from spantree.Span, more time.Duration) *Spot {
	if t.indexes == nil {
		t.indexes = map[spotKey]int{}
		t.lineTimes = map[marker.Frame]time.Duration{}
	}
	index, isKnown := t.indexes[key]
	if !isKnown {
		index = len(t.spots)
		t.indexes[key] = index
		t.spots = append(t.spots, Spot{
			Kind: key.kind, Name: key.name, Reason: key.reason, Background: key.background, Frame: key.frame,
		})
	}
	t.additions++
	spot := &t.spots[index]
	spot.Time = spantree.Add(spot.Time, more)
	spot.offerExample(from, more)
	return spot
}

func (s *Spot) offerExample(example spantree.Span, itsTime time.Duration) {
	if itsTime > s.exampleTime {
		s.Example, s.exampleTime = example, itsTime
	}
}

// Ranked returns the spots by time, the most first. Those in the background follow all others.
func (t *Tally) Ranked() []Spot {
	rank := map[bool]int{true: 1}
	ranked := slices.Clone(t.spots)
	slices.SortStableFunc(ranked, func(a, b Spot) int {
		return cmp.Or(rank[a.Background]-rank[b.Background], cmp.Compare(b.Time, a.Time))
	})
	return ranked
}

func textOf(s spantree.Span, key string) string {
	v, _ := s.Attributes().Get(key)
	return v.Str()
}

// ownFrame returns the innermost frame of a stack that is the program's own.
func ownFrame(text string) marker.Frame {
	stack := marker.ParseStack(text)
	pastJDK := slices.IndexFunc(stack, func(f marker.Frame) bool { return !isJDKs(f.Function) })
	return traceback.OwnFrame(stack[max(pastJDK, 0):])
}

func isJDKs(function string) bool {
	root, rest, _ := strings.Cut(function, ".")
	isJDKRoot := root == "java" || root == "javax" || root == "jdk" || root == "sun"
	return isJDKRoot || root == "com" && strings.HasPrefix(rest, "sun.")
}
