package explain

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// How many events a reason brings, and how many attributes a span or an event shows.
const maxEvents, maxAttributes = 3, 4

// Clues are the few events and attributes of a span that tell most.
type Clues struct {
	// Events are in order of time.
	Events []Event
	// OtherEvents counts the events that were not chosen.
	OtherEvents int
	Attributes  []Attribute
}

// An Event is an event with its telling attributes.
type Event struct {
	// Offset counts from the span's start.
	Offset     time.Duration
	Name       string
	Attributes []Attribute
	// Stack is where an exception was thrown, or empty.
	Stack string
}

// An Attribute is a key, and its value as text.
type Attribute struct{ Key, Value string }

// A Question says what clues should explain. Either or both may be set.
type Question struct{ Slow, Failed bool }

// CluesOf returns what best answers the question about a span. Samples and sums of
// waits are no clues.
func CluesOf(s spantree.Span, q Question) Clues {
	events := slices.DeleteFunc(slices.Collect(s.Events()), spantree.Event.IsSum)
	slices.SortStableFunc(events, func(a, b spantree.Event) int { return cmp.Compare(a.Time, b.Time) })
	var chosen []int
	if q.Slow {
		chosen = aroundLongestWaits(s, events)
	}
	var message string
	if q.Failed {
		chosen = append(chosen, leadingToError(events)...)
		message = Message(s)
	}
	slices.Sort(chosen)
	chosen = slices.Compact(chosen)

	clues := Clues{OtherEvents: len(events) - len(chosen), Attributes: telling(s.Attributes(), q.Failed, message)}
	for _, i := range chosen {
		e := events[i]
		clues.Events = append(clues.Events, Event{
			Offset:     time.Duration(s.TimeOf(e) - s.Interval().Start),
			Name:       e.Name,
			Attributes: telling(e.Attributes, true, message),
			Stack:      firstText(e.Attributes, "exception.stacktrace"),
		})
	}
	return clues
}

// aroundLongestWaits returns the indexes of the events that begin or end the longest
// stretches of the span's critical time in which it recorded nothing.
func aroundLongestWaits(s spantree.Span, events []spantree.Event) []int {
	segments := slices.Collect(s.CriticalSegments())
	for wait := range s.Waits() {
		segments = slices.AppendSeq(segments, wait.CriticalSegments())
	}
	slices.SortFunc(segments, func(a, b spantree.Interval) int { return cmp.Compare(a.Start, b.Start) })
	before := make([]time.Duration, len(segments)+1) // The critical time before each segment.
	for i, segment := range segments {
		before[i+1] = before[i] + segment.Duration()
	}
	// reached[i+1] is the critical time before event i.
	reached := make([]time.Duration, len(events)+2)
	reached[len(events)+1] = before[len(segments)]
	order := make([]int, len(events))
	for i, e := range events {
		at := s.TimeOf(e)
		current := sort.Search(len(segments), func(j int) bool { return segments[j].End > at })
		reached[i+1] = before[current]
		if current < len(segments) {
			reached[i+1] += time.Duration(max(at-segments[current].Start, 0))
		}
		order[i] = i
	}
	wait := func(i int) time.Duration { return max(reached[i+1]-reached[i], reached[i+2]-reached[i+1]) }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wait(b), wait(a)) })
	return order[:min(len(order), maxEvents)]
}

// leadingToError returns the indexes of the last event that is an error, and of those
// just before it. With no such event, it returns the last ones.
func leadingToError(events []spantree.Event) (chosen []int) {
	last := len(events) - 1
	for i, e := range events {
		if isError(e) {
			last = i
		}
	}
	for i := max(last-maxEvents+1, 0); i <= last; i++ {
		chosen = append(chosen, i)
	}
	return chosen
}

var (
	// subjectKeys say what a span worked on. Of each list, only the first that a span has is shown.
	subjectKeys = [][]string{
		{"db.query.text", "db.statement", "sql.query", "db.query.summary"},
		{"url.full", "http.url", "http.target", "url.path", "http.route"},
		{"url.query"},
		{"messaging.destination.name", "messaging.destination"},
	}
	// outcomeKeys say how a call ended.
	outcomeKeys = [][]string{
		{"http.response.status_code", "http.status_code", "rpc.grpc.status_code", "db.response.status_code"},
		{"exception.type", "error.type"},
	}
	// peerKeys say whom a span called.
	peerKeys = [][]string{{"peer.service", "server.address", "net.peer.name"}}

	// routinePrefixes begin the keys that instrumentation puts on every span of a kind.
	routinePrefixes = []string{
		"http.", "url.", "net.", "network.", "server.", "client.", "peer.", "user_agent.", "rpc.", "otel.",
		"thread.", "marker.", "spanmark.", "sampler.", "internal.", "exception.", "error.type", "span.kind",
		"db.system", "db.user", "db.connection_string", marker.KeyStack,
		marker.KeyWait, marker.KeyWaitBackground, marker.KeyWaitOngoing, marker.KeyEndedByStack, marker.KeyBehindStack,
	}
)

// telling returns the attributes that tell most: what was worked on, the outcome if
// that is wanted, and then the program's own. It leaves out those that repeat message.
func telling(attributes spantree.Attributes, outcome bool, message string) (chosen []Attribute) {
	add := func(key, value string) {
		value = strings.TrimSpace(value)
		repeats := slices.Contains(errorKeys, key) && strings.Contains(message, value)
		if len(chosen) < maxAttributes && value != "" && value != message && !repeats {
			chosen = append(chosen, Attribute{key, value})
		}
	}
	addFirsts := func(lists [][]string) {
		for _, keys := range lists {
			i := slices.IndexFunc(keys, func(key string) bool { return firstText(attributes, key) != "" })
			if i >= 0 {
				add(keys[i], firstText(attributes, keys[i]))
			}
		}
	}
	addFirsts(subjectKeys)
	if outcome {
		addFirsts(outcomeKeys)
	}
	for key, v := range attributes.All() {
		if len(chosen) < maxAttributes && !isRoutine(key) {
			add(key, v.String())
		}
	}
	if len(chosen) == 0 {
		addFirsts(peerKeys)
	}
	return chosen
}

func isRoutine(key string) bool {
	return slices.ContainsFunc(routinePrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) ||
		slices.ContainsFunc(subjectKeys, func(keys []string) bool { return slices.Contains(keys, key) }) ||
		slices.ContainsFunc(outcomeKeys, func(keys []string) bool { return slices.Contains(keys, key) }) ||
		slices.Contains(levelKeys, key)
}
