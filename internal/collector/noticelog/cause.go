package noticelog

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// CauseOf reports whether a span causes a notice. The reason is NotKept if the span gives
// none that this release knows. It runs on every span, so it reads the attributes once.
func CauseOf(span ptrace.Span) (reason keep.Reason, isCause bool) {
	var isKept, isHang, isCrash, isUnfinished bool
	for key, value := range span.Attributes().All() {
		switch key {
		case marker.KeyKept:
			isKept = value.Bool()
		case marker.KeyKeptReason:
			reason = keep.ReasonNamed(value.Str())
		case marker.KeyHungName:
			isHang = true
		case marker.KeyCrash:
			isCrash = value.Bool()
		case marker.KeyUnfinished:
			isUnfinished = value.Bool()
		}
	}
	switch {
	case isKept && reason != keep.Noticed:
		return reason, true
	case isHang:
		return keep.Hang, true
	case isCrash || isUnfinished && !isMappedInterval(span):
		return keep.Unfinished, true
	}
	return keep.NotKept, false
}

// isMappedInterval reports whether a span has the attributes that describe a marker.
//
// An interval without an end does not show that a process died. marker_map gives up on
// thousands at once when it stops or is full, and otherwise minutes after any ring has
// wrapped. Where a process did die, the span around the interval is unfinished too.
func isMappedInterval(span ptrace.Span) bool {
	for key := range span.Attributes().All() {
		if strings.HasPrefix(key, "marker.") {
			return true
		}
	}
	return false
}
