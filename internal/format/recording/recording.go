// Package recording reads spanmark's own files: snapshots, and the mapped
// buffers that processes leave. Package ring finds the records, package replay
// says what each becomes, and this one hands them on and describes them.
package recording

import (
	"bytes"
	"fmt"
	"io"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/recorder/replay"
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

// IsLiveFile is [Live] for an input, which may be no file. Where locks do not work, nobody holds one.
func IsLiveFile(opt format.Options) (isLive bool) {
	if isFile := !opt.ModTime.IsZero(); isFile {
		isLive, _ = Live(opt.Name)
	}
	return isLive
}

// Read yields a recording's markers and spans. Those that had not ended last
// until the last time known, and are flagged.
func Read(r io.Reader, opt format.Options, sink format.Sink) error { return ReadNew(r, opt, sink, nil) }

// Load returns the runs of a recording. warn is told of damage, then and later.
func Load(r io.Reader, limits format.Limits, warn func(format.Warning)) ([]*replay.Run, error) {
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
	reportDamage := func(message string) { warn(format.Warning{Offset: -1, Damage: true, Message: message}) }
	runs := make([]*replay.Run, len(scanned))
	counter := itemCounter{limits: limits, size: int64(len(data))}
	for i, s := range scanned {
		if runs[i], err = counter.index(s, reportDamage); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// NoteLoss passes on what the recorder counted.
func NoteLoss(r *replay.Run, warn func(format.Warning)) {
	notef := func(message string, args ...any) { warn(format.Note(fmt.Sprintf(message, args...))) }
	note := func(n ring.Counts, what string) {
		if n != (ring.Counts{}) {
			spans, markers := termtext.Count(int(n.Spans), "span"), termtext.Count(int(n.Markers), "marker")
			notef("%s and %s %s", spans, markers, what)
		}
	}
	note(r.Status.Overwritten(0).Plus(r.Partial), "were overwritten in the buffer")
	note(r.Status.Dropped, "found no room in the buffer")
	if r.Mapped && r.Status.Undefined > 0 {
		definitions := termtext.Count(int(r.Status.Undefined), "definition")
		notef("the buffer had no room for %s; spans that need one are flagged as incomplete", definitions)
	}
	if r.Status.Hidden > 0 {
		notef("the buffer had no room to show %d of the spans and intervals while they were open", r.Status.Hidden)
	}
}
