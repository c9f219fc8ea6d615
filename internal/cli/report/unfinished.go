package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// An Unfinished is a span whose end was not seen.
type Unfinished struct {
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	Name
	Start time.Time `json:"start"`
	// Duration runs to the last time known.
	Duration time.Duration `json:"duration_ns"`
	// Innermost says that none of its children is unfinished: the work stood here.
	Innermost bool `json:"innermost"`
}

func isOpen(s spantree.Span) bool { return s.Flag(marker.KeyUnfinished) }

func isInnermost(s spantree.Span) bool {
	for child := range s.Children() {
		if isOpen(child) {
			return false
		}
	}
	return true
}

// unfinished lists the innermost spans first, and then by duration.
func unfinished(t *spantree.Tree, limit int) (list []Unfinished, count int) {
	for s := range t.Spans() {
		if isOpen(s) {
			start := timeOf(s.Interval().Start)
			list = append(list, Unfinished{traceID(s), spanID(s), nameOf(s), start, s.Duration(), isInnermost(s)})
		}
	}
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(list, func(a, b Unfinished) int {
		return cmp.Or(rank[a.Innermost]-rank[b.Innermost], cmp.Compare(b.Duration, a.Duration))
	})
	return termpage.First(list, limit), len(list)
}

// A Place is a line of code. It is empty if no stack is known.
type Place struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

func placeIn(stack string) Place { return Place(traceback.OwnFrame(marker.ParseStack(stack))) }

// A Stand says what a goroutine was doing, and where.
type Stand struct {
	// State is the reason of a wait, or else a word such as "running".
	State string `json:"state"`
	Place
}

func standIn(attrs spantree.Attributes) Stand {
	state := cmp.Or(text(attrs, marker.KeyWaitReason), text(attrs, marker.KeyGoroutineState))
	return Stand{state, placeIn(text(attrs, marker.KeyStack))}
}

// A Standstill is the innermost unfinished spans of one name that stand in one place. The
// fields from TraceID on are those of the span that has been open longest.
type Standstill struct {
	Name
	Stand
	Count int `json:"count"`

	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	// Root is the name of the trace's first root.
	Root     string        `json:"root"`
	Duration time.Duration `json:"duration_ns"`
	// StackAge is how long before the last time known the stack was taken.
	StackAge time.Duration `json:"stack_age_ns"`
	// Started are the goroutines that the span's own had started.
	Started []StartedGoroutines `json:"started"`
}

// StartedGoroutines stand in one place.
type StartedGoroutines struct {
	Stand
	Count int `json:"count"`
}

// standstills puts the longest first, since what the others wait for has often been there longest.
func standstills(t *spantree.Tree) []Standstill {
	type key struct {
		Name
		Stand
	}
	var groups rows[key, Standstill]
	for _, trace := range t.Traces() {
		for s := range trace.Spans() {
			if !isOpen(s) || !isInnermost(s) {
				continue
			}
			name, stand := nameOf(s), standIn(s.Attributes())
			group := groups.at(key{name, stand})
			if group.Count == 0 || s.Duration() > group.Duration {
				age, _ := s.Attributes().Get(marker.KeyStackAge)
				*group = Standstill{
					Name: name, Stand: stand, Count: group.Count,
					TraceID: traceID(s), SpanID: spanID(s), Root: trace.Root().Name(),
					Duration: s.Duration(), StackAge: time.Duration(age.Int()), Started: startedBy(s),
				}
			}
			group.Count++
		}
	}
	return groups.ranked(func(a, b *Standstill) int { return cmp.Compare(b.Duration, a.Duration) })
}

func startedBy(s spantree.Span) (started []StartedGoroutines) {
	for event := range s.Events() {
		if count, hasCount := event.Attributes.Get(marker.KeyGoroutineCount); hasCount {
			started = append(started, StartedGoroutines{standIn(event.Attributes), int(count.Int())})
		}
	}
	return started
}

// A Crash is the exception that ended a process, and the span that it is on.
type Crash struct {
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	Name
	Root    string    `json:"root"`
	Time    time.Time `json:"time"`
	Type    string    `json:"type"`
	Message string    `json:"message"`
	Place
}

// crashes puts the earliest first, since that may have begun a loop.
func crashes(t *spantree.Tree) (list []Crash) {
	for _, trace := range t.Traces() {
		for s := range trace.Spans() {
			if !s.Flag(marker.KeyCrash) {
				continue
			}
			crash := Crash{TraceID: traceID(s), SpanID: spanID(s), Name: nameOf(s), Root: trace.Root().Name()}
			crash.Time = timeOf(s.Interval().End)
			for event := range s.Events() {
				if event.Name == "exception" {
					crash.Type = text(event.Attributes, "exception.type")
					crash.Message = text(event.Attributes, "exception.message")
					crash.Place = placeIn(text(event.Attributes, "exception.stacktrace"))
				}
			}
			list = append(list, crash)
		}
	}
	slices.SortStableFunc(list, func(a, b Crash) int { return a.Time.Compare(b.Time) })
	return list
}
