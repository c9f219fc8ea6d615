package marker

import (
	"strconv"
	"strings"
)

// A Stack is a call stack, innermost frame first.
type Stack []Frame

// A Frame is one call of a [Stack]. File and Line may be unknown.
type Frame struct {
	Function string
	File     string
	Line     int
}

var frameBreaks = strings.NewReplacer("\n", " ", "\t", " ")

// String writes the stack as Go's tracebacks do, for the attribute [KeyStack]:
// a line for each function and, where its file is known, a line with a tab and
// file:line.
func (s Stack) String() string {
	var b strings.Builder
	for i, f := range s {
		if i > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(frameBreaks.Replace(f.Function))
		if f.File == "" {
			continue
		}
		b.WriteString("\n\t")
		b.WriteString(frameBreaks.Replace(f.File))
		b.WriteByte(':')
		b.WriteString(strconv.Itoa(f.Line))
	}
	return b.String()
}

// ParseStack is the inverse of [Stack.String]. Of a stack in another
// language's form, each line becomes a frame.
func ParseStack(text string) Stack {
	var s Stack
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if n := len(s); n > 0 && s[n-1].File == "" && s[n-1].locate(line) {
			continue
		}
		s = append(s, Frame{Function: strings.TrimLeft(line, "\t")})
	}
	return s
}

// locate takes the frame's place from a line of the form "\tfile:line".
func (f *Frame) locate(line string) bool {
	place, indented := strings.CutPrefix(line, "\t")
	colon := strings.LastIndexByte(place, ':')
	if !indented || colon <= 0 {
		return false
	}
	n, err := strconv.Atoi(place[colon+1:])
	if err != nil {
		return false
	}
	f.File, f.Line = place[:colon], n
	return true
}
