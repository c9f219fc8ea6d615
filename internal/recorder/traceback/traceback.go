// Package traceback reads the text in which the Go runtime lists its goroutines: that of
// [runtime.Stack], and the report of a crash. It keeps no argument of a call.
package traceback

import (
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// A Dump is a parsed traceback.
type Dump struct {
	// Head is what comes before the first stack, such as the message of a panic.
	Head string
	// SystemStack is that of the runtime's own code, where that failed.
	SystemStack marker.Stack
	// Goroutines has the one that asked for the dump, or that died, first.
	Goroutines []Goroutine
}

// A Goroutine is one entry of a dump.
type Goroutine struct {
	// Parent is the id of the goroutine that started this one, or zero.
	ID, Parent int64
	// Status is the runtime's word, such as "running" or "chan receive".
	Status string
	Stack  marker.Stack
}

// maxDumpBytes bounds what [Take] reads. That is some 100,000 goroutines.
const maxDumpBytes = 128 << 20

// Take stops the program for as long as it takes to list all its goroutines.
func Take() Dump {
	// Each try stops the program again, so the first should have room.
	size := min(64<<10+runtime.NumGoroutine()*2048, maxDumpBytes)
	for {
		text := make([]byte, size)
		if n := runtime.Stack(text, true); n < size || size == maxDumpBytes {
			return Parse(string(text[:n]))
		}
		size = min(4*size, maxDumpBytes)
	}
}

// goroutineHead matches a line such as "goroutine 7 [select, 2 minutes]:". The runtime
// indents the further lines of a panic's message, so none of those matches.
var goroutineHead = regexp.MustCompile(`^goroutine (\d+) [^\[]*\[([^,\]]*?)(?:,| labels:|\]:$)`)

// Parse passes over what it does not know. A text that was cut off gives what it has.
func Parse(text string) Dump {
	var p parser
	for line := range strings.Lines(text) {
		p.read(strings.TrimRight(line, "\r\n"))
	}
	p.dump.Head = strings.TrimSpace(p.head.String())
	return p.dump
}

type parser struct {
	dump Dump
	head strings.Builder
	// stack is the one that is being read. It is nil in the head, and between stacks.
	stack      *marker.Stack
	isPastHead bool
	// call is the function of the last line, whose place is on the next.
	call string
}

func (p *parser) read(line string) {
	switch {
	case strings.HasPrefix(line, "goroutine ") && p.beginGoroutine(line):
	case line == "runtime stack:":
		p.stack, p.isPastHead = &p.dump.SystemStack, true
	case !p.isPastHead:
		p.head.WriteString(strings.TrimPrefix(line, "\t") + "\n")
	case p.stack == nil:
	case strings.HasPrefix(line, "\t"):
		p.readPlace(line[1:])
	case strings.HasPrefix(line, "created by "):
		p.readCreator(line)
	default:
		// The arguments are the last part in parentheses.
		p.call = line[:max(strings.LastIndexByte(line, '('), 0)]
	}
}

func (p *parser) beginGoroutine(line string) bool {
	match := goroutineHead.FindStringSubmatch(line)
	if match == nil {
		return false
	}
	id, _ := strconv.ParseInt(match[1], 10, 64) // Out of range, it is the id of no span's goroutine.
	p.dump.Goroutines = append(p.dump.Goroutines, Goroutine{ID: id, Status: match[2]})
	p.stack, p.isPastHead, p.call = &p.dump.Goroutines[len(p.dump.Goroutines)-1].Stack, true, ""
	return true
}

// readPlace reads a line such as "/src/main.go:12 +0x1d fp=0xc0".
func (p *parser) readPlace(place string) {
	call := p.call
	p.call = ""
	colon := strings.LastIndexByte(place, ':')
	if call == "" || call == "runtime.goexit" || colon < 0 {
		return
	}
	digits, _, _ := strings.Cut(place[colon+1:], " ")
	line, _ := strconv.Atoi(digits) // Zero stands for a line that is not known.
	*p.stack = append(*p.stack, marker.Frame{Function: call, File: place[:colon], Line: line})
}

// readCreator reads a line such as "created by main.serve in goroutine 1", which ends a stack.
func (p *parser) readCreator(line string) {
	p.stack = nil
	if _, id, hasID := strings.Cut(line, " in goroutine "); hasID && len(p.dump.Goroutines) > 0 {
		p.dump.Goroutines[len(p.dump.Goroutines)-1].Parent, _ = strconv.ParseInt(id, 10, 64)
	}
}
