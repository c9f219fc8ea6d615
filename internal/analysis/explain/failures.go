package explain

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Failure is a span in which an error began: no failure below it explains its own.
type Failure struct {
	Span    spantree.Span
	Message string
	// FailedRequest says that the error went up to the root. Of the failures in a
	// trace, at most one does.
	FailedRequest bool
}

// Failures returns the failures of a trace, in the tree's order.
func Failures(trace spantree.Trace) []Failure {
	hasFailures := false
	for s := range trace.Spans() {
		if s.Failed() {
			hasFailures = true
			break
		}
	}
	if !hasFailures {
		return nil
	}

	// Children follow their parent in the tree's order, so this meets them first.
	f := failureFinder{causes: map[spantree.Span]int{}}
	for _, s := range slices.Backward(slices.Collect(trace.Spans())) {
		f.examine(s)
	}
	for root := range trace.Roots() {
		if root.Failed() && !root.Detached() {
			f.found[f.causes[root]].FailedRequest = true
			break
		}
	}
	slices.Reverse(f.found)
	return f.found
}

type failureFinder struct {
	found []Failure
	// causes has, for each span that hands an error up, where that began: an index into found.
	causes map[spantree.Span]int
}

func (f *failureFinder) examine(s spantree.Span) {
	var words string
	if s.Failed() {
		words = wordsOf(s)
	}
	child, hasChild := f.failingChild(s, words)
	if !s.Failed() {
		if hasChild && mayPassOn(s) {
			f.causes[s] = f.causes[child]
		}
		return
	}
	if hasChild && (child.Failed() || words == "" || f.quotes(words, child)) {
		f.causes[s] = f.causes[child]
		return
	}
	f.causes[s] = len(f.found)
	f.found = append(f.found, Failure{Span: s, Message: Message(s)})
}

// mayPassOn reports whether a span that is not marked as failed may still have passed an
// error up. Few programs mark their inner spans, and some proxies mark none.
func mayPassOn(s spantree.Span) bool {
	if s.Kind() == ptrace.SpanKindInternal || s.Kind() == ptrace.SpanKindUnspecified {
		return s.Status() != ptrace.StatusCodeOk
	}
	return httpStatus(s.Attributes()) >= 500
}

// quotes reports whether words hold the message of the error that a child handed up.
func (f *failureFinder) quotes(words string, child spantree.Span) bool {
	message := f.found[f.causes[child]].Message
	return message != "" && strings.Contains(words, message)
}

// failingChild returns the last child that handed s an error, which no retry made good.
// The words are what s says of its own failure.
func (f *failureFinder) failingChild(s spantree.Span, words string) (last spantree.Span, found bool) {
	var failing []spantree.Span
	for child := range s.Children() {
		_, hasCause := f.causes[child]
		if hasCause && !child.Outlives() && !child.Detached() {
			failing = append(failing, child)
		}
	}
	if len(failing) == 0 {
		return last, false
	}
	lastSuccess := map[operation]int64{} // When it started. Children come by start.
	for child := range s.Children() {
		if _, hasCause := f.causes[child]; !hasCause {
			lastSuccess[operationOf(child)] = child.Interval().Start
		}
	}
	for _, child := range failing {
		start, succeeded := lastSuccess[operationOf(child)]
		retried := succeeded && start >= child.Interval().End
		// The next call of that name may have been for something else.
		if retried && !f.quotes(words, child) {
			continue
		}
		if !found || child.Interval().End > last.Interval().End {
			last, found = child, true
		}
	}
	return last, found
}
