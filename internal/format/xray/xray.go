// Package xray reads the logs of LLVM's XRay, in flight data recorder (FDR) and
// basic mode, and yields a marker for each call and each event.
//
// A log is read twice. The first pass cuts it into runs, which are stretches of
// sound records of one thread, and reports what lies between them. The second
// takes each thread's runs in time order, which in a wrapped ring is not the
// order of the file, and matches exits with entries on a stack.
package xray

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/marker"
)

const (
	headerSize = 32

	modeBasic = 0
	modeFDR   = 1

	basicVersion = 3
	fdrVersion   = 5
)

var le = binary.LittleEndian

// Detect reports whether head is the start of an XRay log. The format has no
// magic number, so it asks for a known mode and a clock that could exist.
func Detect(head []byte) bool {
	if len(head) < headerSize {
		return false
	}
	version, mode, frequency := le.Uint16(head), le.Uint16(head[2:]), le.Uint64(head[8:])
	return version >= 1 && version <= 15 && mode <= modeFDR && frequency >= 1e3 && frequency <= 1e12
}

// Read yields the calls and events of a log.
func Read(r io.Reader, opt format.Options, sink format.Sink) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	l, err := newLog(data, sink)
	if err != nil {
		return err
	}
	names, err := loadSymbols(opt.Symbols, opt.MaxBytes)
	if err != nil {
		return err
	}
	if l.mode == modeFDR {
		l.indexFDR()
	} else {
		l.indexBasic()
	}
	if l.first > l.last {
		sink.Warn(format.Note("the XRay log holds no calls: " +
			"run the program with patch_premain=true in XRAY_OPTIONS, or call __xray_patch"))
		return nil
	}
	c := newCalls(sink, names, newClock(l, opt))
	if err := l.replay(c, serviceName(opt)); err != nil {
		return err
	}
	c.warn(opt.Symbols)
	return nil
}

// A log is a file and what the first pass found in it.
type log struct {
	data      []byte
	sink      format.Sink
	mode      uint16
	frequency uint64

	runs []run
	// first and last are the least and greatest ticks of any call or event.
	first, last uint64
	// breaks counts the damaged places so far that could have held records of
	// any thread.
	breaks int
}

// A run is a stretch of sound records of one thread.
type run struct {
	from, to int
	pid, tid uint32
	// began and firstTick order the buffers of a ring. Basic mode leaves them zero.
	began     int64
	firstTick uint64
	// breaks is log.breaks where the run starts.
	breaks int
	// short says that records which followed these are lost.
	short bool
}

func newLog(data []byte, sink format.Sink) (*log, error) {
	if !Detect(data) {
		return nil, errors.New("no XRay header")
	}
	l := &log{data: data, sink: sink, mode: le.Uint16(data[2:]), frequency: le.Uint64(data[8:]), first: math.MaxUint64}
	name, want := "basic", uint16(basicVersion)
	if l.mode == modeFDR {
		name, want = "FDR", fdrVersion
	}
	if version := le.Uint16(data); version != want {
		return nil, fmt.Errorf("XRay %s log has version %d, want %d, which clang writes since release 8",
			name, version, want)
	}
	return l, nil
}

func (l *log) damaged(offset int, message string, args ...any) {
	l.sink.Warn(format.Damaged(int64(offset), fmt.Sprintf(message, args...)))
}

// replay hands each thread's records to c in the order of their writing.
func (l *log) replay(c *calls, service string) error {
	slices.SortStableFunc(l.runs, func(a, b run) int {
		return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.tid, b.tid),
			cmp.Compare(a.began, b.began), cmp.Compare(a.firstTick, b.firstTick))
	})
	var process *marker.Process
	for i, r := range l.runs {
		var before run
		if i > 0 {
			before = l.runs[i-1]
		}
		if i == 0 || r.pid != before.pid {
			process = newProcess(service, r.pid, c.clock.estimated)
		}
		if i == 0 || r.pid != before.pid || r.tid != before.tid {
			c.endThread()
			c.startThread(process, r.tid)
		} else if before.short || l.breakBetween(before, r) {
			c.gap()
		}
		if l.mode == modeFDR {
			l.replayFDR(r, c)
		} else {
			l.replayBasic(r, c)
		}
		if c.err != nil {
			return c.err
		}
	}
	c.endThread()
	return c.err
}

// breakBetween reports whether damage lies between a run and the thread's next,
// going round the end of the file where the ring does.
func (l *log) breakBetween(a, b run) bool {
	if a.from < b.from {
		return a.breaks != b.breaks
	}
	return a.breaks != l.breaks || b.breaks != 0
}

func newProcess(service string, pid uint32, estimated bool) *marker.Process {
	attrs := []attribute.KeyValue{semconv.ServiceName(service), semconv.ProcessPID(int(pid))}
	if estimated {
		attrs = append(attrs, attribute.Bool(marker.KeyClockEstimated, true))
	}
	return &marker.Process{Attributes: attrs, SchemaURL: semconv.SchemaURL}
}

// serviceName takes the program's name from the log's, which the runtime makes
// xray-log.<program>.<random>, or else from the binary's or its map's.
func serviceName(opt format.Options) string {
	if rest, ok := strings.CutPrefix(filepath.Base(opt.Name), "xray-log."); ok {
		if program, _, _ := strings.Cut(rest, "."); program != "" {
			return program
		}
	}
	if program, _, _ := strings.Cut(filepath.Base(opt.Symbols), "."); program != "" {
		return program
	}
	return "xray"
}
