package explain

import (
	"slices"
	"strings"
	"time"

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

func failed(s spantree.Span) bool { return s.Status() == ptrace.StatusCodeError }

// Failures returns the failures of a trace, in the tree's order.
func Failures(trace spantree.Trace) []Failure {
	hasFailures := false
	for s := range trace.Spans() {
		if failed(s) {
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
		if failed(root) && !root.Detached() {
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
	if failed(s) {
		words = wordsOf(s)
	}
	child, hasChild := f.failingChild(s, words)
	if !failed(s) {
		// Few programs mark their inner spans. A call that ends well, though, has succeeded.
		isInner := s.Kind() == ptrace.SpanKindInternal || s.Kind() == ptrace.SpanKindUnspecified
		if hasChild && isInner && s.Status() != ptrace.StatusCodeOk {
			f.causes[s] = f.causes[child]
		}
		return
	}
	if hasChild && (failed(child) || words == "" || f.quotes(words, child)) {
		f.causes[s] = f.causes[child]
		return
	}
	f.causes[s] = len(f.found)
	f.found = append(f.found, Failure{Span: s, Message: Message(s)})
}

// quotes reports whether words hold the message of the error that a child handed up.
func (f *failureFinder) quotes(words string, child spantree.Span) bool {
	message := f.found[f.causes[child]].Message
	return message != "" && strings.Contains(words, message)
}

// lateEnd is how long after its client a server may end, and still have answered it.
const lateEnd = time.Millisecond

// failingChild returns the last child that handed s an error, which no retry made good.
// The words are what s says of its own failure.
func (f *failureFinder) failingChild(s spantree.Span, words string) (last spantree.Span, found bool) {
	var failing []spantree.Span
	for child := range s.Children() {
		_, hasCause := f.causes[child]
		endsInTime := time.Duration(child.Interval().End-s.Interval().End) <= lateEnd
		if hasCause && endsInTime && !child.Detached() {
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
