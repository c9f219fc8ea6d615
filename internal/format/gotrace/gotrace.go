// Package gotrace reads Go execution traces, as runtime/trace writes them.
//
// Tasks, regions and logs become markers, and so does the garbage collector's
// work. A thread is a goroutine. Each task without a parent is a trace of its
// own, which holds its subtasks, their regions and logs, and the assists and
// pauses that began in those regions. Package inside makes waits and samples under
// them of the scheduler's events. Metrics are not read.
package gotrace

import (
	"bufio"
	"bytes"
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

// The types of the markers besides those of package inside, as [marker.Schema.Type] has them.
const (
	TypeTask   = "go.task"
	TypeRegion = "go.region"
	TypeLog    = "go.log"
	// TypeSweep is one of the hundreds of small sweeps after a cycle.
	TypeSweep = "go.sweep"
	// TypeSweeps is the sum of a cycle's sweeps, on [GCThread].
	TypeSweeps = "go.sweeps"
)

// GCThread is the track of work that belongs to no goroutine.
var GCThread = marker.Thread{ID: -1, Name: "GC"}

var header = regexp.MustCompile(`^go 1\.\d+ trace\x00`)

// Detect reports whether head is the beginning of a Go execution trace.
func Detect(head []byte) bool { return header.Match(head[:min(len(head), 32)]) }

// Read yields the markers of a trace, each once it is complete. The runtime writes a trace in
// generations of about a second. Of a damaged trace, Read yields those before the damage.
func Read(r io.Reader, opt format.Options, sink format.Sink) error {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(len(firstWithWallClock))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	out := &output{sink: sink, process: &marker.Process{SchemaURL: semconv.SchemaURL, Attributes: []attribute.KeyValue{
		semconv.ServiceName("go"), semconv.ProcessRuntimeName("go"),
	}}}
	in := &countingReader{r: buffered}
	if string(head) < firstWithWallClock {
		// Its start follows from its length, so the trace is read twice. Its bytes
		// take far less memory than its markers would.
		data, err := io.ReadAll(buffered)
		if err != nil {
			return err
		}
		out.placeWithoutWallClock(data, opt)
		in.r = bytes.NewReader(data)
	}
	return out.readAll(in)
}

// firstWithWallClock starts the header of the first version whose traces have a wall clock.
// The headers of earlier ones sort before it.
const firstWithWallClock = "go 1.25"

// An output gives markers their process and their Unix times, and yields them.
type output struct {
	sink    format.Sink
	process *marker.Process
	// shift is what to add to the clock of a trace that has no wall clock.
	shift int64
}

// placeWithoutWallClock sets the shift. Damage is left for the reading proper to meet.
func (o *output) placeWithoutWallClock(data []byte, opt format.Options) {
	p := parser{input: bytes.NewReader(data)}
	var seen extent
	for more := true; more; {
		more = p.next(seen.add) == nil
	}
	if !seen.begun {
		return
	}
	start, estimated := wallclock.Start("the Go execution trace", seen.last-seen.first, opt, o.sink)
	o.shift = start - seen.first
	if estimated {
		o.process.Attributes = append(o.process.Attributes, attribute.Bool(marker.KeyClockEstimated, true))
	}
}

func (o *output) readAll(in *countingReader) error {
	p, c := parser{input: in}, newConverter()
	var err error
	for err == nil {
		err = p.next(c.event)
		if err := o.yield(c); err != nil {
			return err
		}
	}
	switch {
	case in.err != nil:
		return in.err
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a cut in the middle of a batch.
	case !c.begun:
		return fmt.Errorf("byte %d: no part of the Go execution trace can be read: %s", in.n, cause(err, in))
	default:
		const unreadable = "the Go execution trace cannot be read past the last whole generation: "
		o.sink.Warn(format.Damaged(in.n, unreadable+cause(err, in)))
	}
	c.finish()
	return o.yield(c)
}

// yield hands on the markers that the converter has ready.
func (o *output) yield(c *converter) error {
	shift := o.shift
	if c.hasWall {
		shift = c.wall
	}
	for i := range c.ready {
		m := &c.ready[i]
		m.Process = o.process
		if m.Phase != marker.End {
			m.Start += shift
		}
		if m.Phase == marker.End || m.Phase == marker.Interval {
			m.End += shift
		}
		if err := o.sink.Marker(m); err != nil {
			return err
		}
	}
	c.ready = c.ready[:0]
	return nil
}

// A parser gives the events of a trace.
type parser struct {
	input  io.Reader
	events *exptrace.Reader
}

// next calls take with the next event. After the last, it returns io.EOF itself.
func (p *parser) next(take func(exptrace.Event)) (err error) {
	// The library and its events panic on some kinds of damage.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if p.events == nil {
		if p.events, err = exptrace.NewReader(p.input); err != nil {
			return fmt.Errorf("%w", err) // An EOF in the header is a cut.
		}
	}
	e, err := p.events.ReadEvent()
	if err == nil {
		take(e)
	}
	return err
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
