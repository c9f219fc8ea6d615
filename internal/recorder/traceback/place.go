package traceback

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// standardRoots are the top folders of the standard library. A module's path may lack a dot too.
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin
	reflect regexp runtime slices sort strconv strings sync syscall testing text time unicode unique vendor weak`)

// OwnFrame returns the line to look at first: the innermost that is neither the standard
// library's nor that of tracing, below the first panic if there was one. It is zero for an empty stack.
func OwnFrame(stack marker.Stack) marker.Frame {
	for i, frame := range slices.Backward(stack) {
		if frame.Function == "panic" {
			stack = stack[i+1:]
			break
		}
	}
	if len(stack) == 0 {
		return marker.Frame{}
	}
	return stack[max(slices.IndexFunc(stack, isOwn), 0)]
}

func isOwn(frame marker.Frame) bool {
	return !isStandard(frame) && !isRecorders(frame) && !strings.HasPrefix(frame.Function, "go.opentelemetry.io/")
}

func isStandard(frame marker.Frame) bool {
	root := frame.Function[:max(strings.IndexAny(frame.Function, "./"), 0)]
	return slices.Contains(standardRoots, root) && !isDomain(frame.Function)
}

func isRecorders(frame marker.Frame) bool {
	name, isOurs := strings.CutPrefix(frame.Function, "github.com/spanmark/spanmark/")
	isInFolder := strings.HasPrefix(name, "bridge") || strings.HasPrefix(name, "internal/recorder/")
	return isOurs && isInFolder && !strings.Contains(name, "_test.")
}

// worksForRecorder reports whether a goroutine began in a recorder's code, as that of an export does.
func (g *Goroutine) worksForRecorder() bool {
	for _, frame := range slices.Backward(g.Stack) {
		if !isStandard(frame) {
			return isRecorders(frame)
		}
	}
	return false
}

// isDomain reports whether a function's import path starts as "go.uber.org/zap" does.
func isDomain(function string) bool {
	first, _, hasSlash := strings.Cut(function, "/")
	return hasSlash && strings.Contains(first, ".")
}

// Place returns a frame in few words, as in "store.(*DB).Query, db.go:52".
func Place(frame marker.Frame) string {
	function := frame.Function[strings.LastIndexByte(frame.Function, '/')+1:]
	if frame.File == "" {
		return function
	}
	return fmt.Sprintf("%s, %s:%d", function, path.Base(frame.File), frame.Line)
}
