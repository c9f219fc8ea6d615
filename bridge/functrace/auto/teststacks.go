package auto

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// A process that dies of SIGKILL writes no report. So the span of a slow test carries its
// goroutine's latest stack, which the report of any other death replaces.

// slowTest is how long a test runs before its stack is worth taking.
const slowTest = flushPeriod / 2

// noStack blanks what an earlier stack left, since a span cannot lose an attribute.
var noStack = []attribute.KeyValue{
	attribute.String(marker.KeyGoroutineState, ""),
	attribute.String(marker.KeyWaitReason, ""),
	attribute.String(marker.KeyStack, ""),
}

// nextStacksAt is the earliest time at which noteTestStacks stops the program again.
var nextStacksAt time.Time

// noteTestStacks puts on the span of each slow test where the test stands. That stops the
// program, for no more than a hundredth of the time. Only one goroutine calls it.
func noteTestStacks() {
	began := time.Now()
	if began.Before(nextStacksAt) {
		return
	}
	slow := testsBegunBefore(began.Add(-slowTest))
	if len(slow) == 0 {
		return
	}
	dump := traceback.Take()
	nextStacksAt = began.Add(100 * time.Since(began))

	wanted := map[int64]bool{}
	for goroutine := range slow {
		wanted[goroutine] = true
	}
	stands := dump.Stands(wanted)

	testsMu.Lock()
	defer testsMu.Unlock()
	for _, stand := range stands {
		attrs := slices.Concat(noStack, stand.Attributes())
		for _, goroutine := range stand.IDs {
			test := slow[goroutine]
			test.span.SetAttributes(attrs...) // A span that has ended meanwhile ignores them.
			test.hasStack = true
		}
	}
}

// testsBegunBefore returns running tests by their goroutines.
func testsBegunBefore(limit time.Time) map[int64]*runningTest {
	testsMu.Lock()
	defer testsMu.Unlock()
	tests := map[int64]*runningTest{}
	for _, test := range runningTests {
		if test.start.Before(limit) {
			tests[test.goroutine] = test
		}
	}
	return tests
}
