package firefox

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// maxStackBytes bounds a stack's text. A table of n stacks can spell n²/2 frames.
const maxStackBytes = 16 << 10

// outerFrames stands for the frames past maxStackBytes.
const outerFrames = "(outer frames left out)"

// funcHasSource is a bit of a function's flags, which replace nulls from
// processed version 75 on.
const funcHasSource = 8

// A stackWriter spells out the stacks of one stack table.
type stackWriter struct {
	tables
	frameOf                column
	stackTexts, frameTexts []string
	buf                    []byte
	// spelled is the size of the texts that were made since takeSpelled.
	spelled int
}

func newStackWriter(t tables) *stackWriter {
	return &stackWriter{
		tables: t, frameOf: t.stacks["frame"], stackTexts: make([]string, len(t.stacks["frame"])),
		frameTexts: make([]string, max(len(t.frames["location"]), len(t.frames["func"]))),
	}
}

// text returns a stack as [marker.Stack.String] writes it, or "" if there is none.
func (w *stackWriter) text(stack float64) string {
	i, ok := index(stack, len(w.stackTexts))
	if !ok {
		return ""
	}
	if w.stackTexts[i] == "" {
		w.stackTexts[i] = w.spell(i)
		w.spelled += len(w.stackTexts[i])
	}
	return w.stackTexts[i]
}

// takeSpelled returns how many bytes of text the writer has made since the last call.
func (w *stackWriter) takeSpelled() int {
	spelled := w.spelled
	w.spelled = 0
	return spelled
}

func (w *stackWriter) spell(stack int) string {
	prefixes, offsets := w.stacks["prefix"], w.stacks["prefixOffset"]
	w.buf = w.buf[:0]
	for s := float64(stack); ; {
		frame := w.frameText(w.frameOf.at(s))
		if len(w.buf)+len(frame) > maxStackBytes {
			w.buf = append(w.buf, outerFrames...)
			break
		}
		w.buf = append(w.buf, frame...)
		caller := prefixes.at(s)
		if offsets != nil {
			caller = s - offsets.at(s)
		}
		// Callers come first in the table, so there are no cycles.
		i, ok := index(caller, int(s))
		if !ok {
			break
		}
		w.buf, s = append(w.buf, '\n'), float64(i)
	}
	return string(w.buf)
}

func (w *stackWriter) frameText(frame float64) string {
	i, ok := index(frame, len(w.frameTexts))
	if !ok {
		return ""
	}
	if w.frameTexts[i] == "" {
		w.frameTexts[i] = marker.Stack{w.frame(frame)}.String()
		w.spelled += len(w.frameTexts[i])
	}
	return w.frameTexts[i]
}

func (w *stackWriter) frame(frame float64) marker.Frame {
	var f marker.Frame
	if locations, raw := w.frames["location"]; raw {
		location, _ := at(w.strings, locations.at(frame))
		f = parseLocation(location)
	} else {
		f = w.function(w.frames["func"].at(frame))
	}
	if line, _ := index(w.frames["line"].at(frame), math.MaxInt32); line > 0 {
		f.Line = line
	}
	return f
}

// function looks up a function of a processed profile.
func (w *stackWriter) function(fn float64) (f marker.Frame) {
	file := w.funcs["fileName"].at(fn)
	flags, ok := index(w.funcs["flags"].at(fn), math.MaxInt32)
	if math.IsNaN(file) && (!ok || flags&funcHasSource != 0) {
		file = w.sources["filename"].at(w.funcs["source"].at(fn))
	}
	f.Function, _ = at(w.strings, w.funcs["name"].at(fn))
	f.File, _ = at(w.strings, file)
	f.Line, _ = index(w.funcs["lineNumber"].at(fn), math.MaxInt32)
	return f
}

// parseLocation splits a raw frame into the parts that processing would find.
// Its forms are "function (in library) …", "function (script:line:column)[source]"
// and "script:line:column[source]". Anything else is a label or an address.
func parseLocation(location string) marker.Frame {
	if strings.HasPrefix(location, "0x") {
		return marker.Frame{Function: location}
	}
	if i := strings.LastIndex(location, " (in "); i >= 0 && library.MatchString(location[i:]) {
		return marker.Frame{Function: strings.TrimPrefix(location[:i], "non-virtual thunk to ")}
	}
	text := location
	if rest, _, ok := cutNumber(strings.TrimSuffix(text, "]"), '['); ok && strings.HasSuffix(text, "]") {
		text = rest
	}
	var f marker.Frame
	if i := strings.LastIndex(text, " ("); i >= 0 && strings.HasSuffix(text, ")") {
		f.Function, text = text[:i], text[i+2:len(text)-1]
	}
	script, line, ok := cutNumber(text, ':')
	if !ok {
		return marker.Frame{Function: location}
	}
	if rest, n, ok := cutNumber(script, ':'); ok {
		script, line = rest, n
	}
	// A script that another one loaded is written "loader -> script".
	if i := strings.LastIndex(script, " -> "); i >= 0 {
		script = script[i+len(" -> "):]
	}
	if f.Function == "" {
		f.Function = "(root scope) " + script
	}
	f.File, f.Line = script, line
	return f
}

var library = regexp.MustCompile(`^ \(in [^)]*\)( \+ \d+| \(.*:.*\))?$`)

// cutNumber cuts a separator and digits off the end of text, which must hold more.
func cutNumber(text string, separator byte) (rest string, n int, ok bool) {
	i := strings.LastIndexByte(text, separator)
	if i <= 0 {
		return text, 0, false
	}
	number, err := strconv.ParseUint(text[i+1:], 10, 31)
	return text[:i], int(number), err == nil
}
