// Package gotrace reads Go execution traces, as runtime/trace writes them.
//
// Tasks, regions and logs become markers, and so does the garbage collector's
// work. A thread is a goroutine. Each task without a parent is a trace of its
// own, which holds its subtasks, their regions and logs, and the assists and
// pauses that began in those regions. Scheduling events, metrics and CPU
// samples are not read.
package gotrace

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	exptrace "golang.org/x/exp/trace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/wallclock"
	"github.com/spanmark/spanmark/marker"
)

// The types of the markers, as [marker.Schema.Type] has them.
const (
	TypeTask   = "go.task"
	TypeRegion = "go.region"
	TypeLog    = "go.log"
	// TypePause is a stop of the world, on the goroutine that asked for it.
	TypePause = "go.pause"
	// TypeAssist is marking that a goroutine had to do before it could allocate.
	TypeAssist = "go.assist"
	// TypeMark is a cycle's concurrent mark phase, on [GCThread].
	TypeMark = "go.mark"
	// TypeSweep is one of the hundreds of small sweeps after a cycle.
	TypeSweep = "go.sweep"
	// TypeSweeps is the sum of a cycle's sweeps, on [GCThread].
	TypeSweeps = "go.sweeps"
)

// KeyPauseReason is the field of a pause that says why the world stopped.
const KeyPauseReason = "go.pause.reason"

// GCThread is the track of work that belongs to no goroutine.
var GCThread = marker.Thread{ID: -1, Name: "GC"}

var header = regexp.MustCompile(`^go 1\.\d+ trace\x00`)

// Detect reports whether head is the beginning of a Go execution trace.
func Detect(head []byte) bool { return header.Match(head[:min(len(head), 32)]) }

// Read yields the markers of a trace. The runtime writes a trace in generations
// of about a second. Of a damaged trace, Read yields those before the damage.
func Read(r io.Reader, opt format.Options, sink format.Sink) error {
	in := &countingReader{r: r}
	c := newConverter()
	err := c.readAll(in)
	switch {
	case in.err != nil:
		return in.err
	case err != nil && !c.begun:
		return fmt.Errorf("byte %d: no part of the Go execution trace can be read: %s", in.n, cause(err, in))
	case err != nil:
		const unreadable = "the Go execution trace cannot be read past the last whole generation: "
		sink.Warn(format.Damaged(in.n, unreadable+cause(err, in)))
	}
	if !c.begun {
		return nil
	}
	c.sumSweeps()

	process := &marker.Process{SchemaURL: semconv.SchemaURL, Attributes: []attribute.KeyValue{
		semconv.ServiceName("go"), semconv.ProcessRuntimeName("go"),
	}}
	shift := c.wall
	if !c.hasWall {
		// Traces have a wall clock from Go 1.25 on.
		start, estimated := wallclock.Start("the Go execution trace", c.last-c.first, opt, sink)
		shift = start - c.first
		if estimated {
			process.Attributes = append(process.Attributes, attribute.Bool(marker.KeyClockEstimated, true))
		}
	}
	for i := range c.markers {
		m := &c.markers[i]
		m.Process = process
		if m.Phase != marker.End {
			m.Start += shift
		}
		if m.Phase == marker.End || m.Phase == marker.Interval {
			m.End += shift
		}
		if err := sink.Marker(m); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) readAll(r io.Reader) (err error) {
	// The parser panics on some kinds of damage.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	events, err := exptrace.NewReader(r)
	if err != nil {
		return err
	}
	for {
		e, err := events.ReadEvent()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a cut in the middle of a batch.
			return nil
		}
		if err != nil {
			return err
		}
		c.event(e)
	}
}

// ranOut matches the ways in which the parser says that it needed more bytes.
var ranOut = regexp.MustCompile(`EOF|incomplete generation|failed to read full`)

// cause shortens the parser's error, which can go on to dump all its state.
func cause(err error, in *countingReader) string {
	if in.ended && ranOut.MatchString(err.Error()) {
		return "it is cut short"
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// A countingReader keeps what the parser's errors leave out.
type countingReader struct {
	r     io.Reader
	n     int64
	ended bool
	err   error
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	if errors.Is(err, io.EOF) {
		c.ended = true
	} else if err != nil {
		c.err = err
	}
	return n, err
}
