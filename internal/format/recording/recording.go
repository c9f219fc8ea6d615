// Package recording reads spanmark's own files: snapshots, and the mapped
// buffers that processes leave. Package ring finds the records, package record
// decodes them, and this one decides what each becomes.
package recording

import (
	"bytes"
	"fmt"
	"io"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/internal/termtext"
)

// Detect reports whether head starts a recording, or is what damage left of the
// start of one.
func Detect(head []byte) bool {
	cutInMagic := len(head) >= 2 && bytes.HasPrefix([]byte(ring.Magic), head)
	return bytes.HasPrefix(head, []byte(ring.Magic)) || cutInMagic || ring.Holds(head)
}

// Live reports whether a process still writes to the recording at path.
func Live(path string) (bool, error) { return rundir.Live(path) }

// Read yields a recording's markers and spans. Those that had not ended last
// until the last time known, and are flagged.
func Read(r io.Reader, opt format.Options, sink format.Sink) error { return ReadNew(r, opt, sink, nil) }

func load(r io.Reader, warn func(format.Warning)) ([]*run, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	scanned, damage, err := ring.Scan(data)
	if err != nil {
		return nil, err
	}
	for _, d := range damage {
		warn(format.Damaged(d.Offset, d.String()))
	}
	runs := make([]*run, len(scanned))
	for i, s := range scanned {
		runs[i] = newRun(s, warn)
	}
	return runs, nil
}

// noteLoss passes on what the recorder counted.
func (r *run) noteLoss() {
	note := func(n ring.Counts, what string) {
		if n != (ring.Counts{}) {
			spans, markers := termtext.Count(int(n.Spans), "span"), termtext.Count(int(n.Markers), "marker")
			r.notef("%s and %s %s", spans, markers, what)
		}
	}
	note(r.Status.Overwritten.Plus(r.partial), "were overwritten in the buffer")
	note(r.Status.Dropped, "found no room in the buffer")
	if r.Mapped && r.Status.Undefined > 0 {
		definitions := termtext.Count(int(r.Status.Undefined), "definition")
		r.notef("the buffer had no room for %s; spans that need one are flagged as incomplete", definitions)
	}
	if r.Status.Hidden > 0 {
		r.notef("the buffer had no room to show %d of the spans and intervals while they were open", r.Status.Hidden)
	}
}

func (r *run) notef(message string, args ...any) { r.warn(format.Note(fmt.Sprintf(message, args...))) }
