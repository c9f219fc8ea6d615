package gotrace_test

import (
	"bytes"
	"context"
	"errors"
	"runtime/trace"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

func traceOf(t *testing.T, work func()) []byte {
	t.Helper()
	var buf bytes.Buffer
	if err := trace.Start(&buf); err != nil {
		t.Skipf("this process is being traced already: %v", err)
	}
	work()
	trace.Stop()
	return buf.Bytes()
}

var errFull = errors.New("full")

// A fullSink refuses every marker, as a mapper past its limit does.
type fullSink struct{ formattest.Sink }

func (*fullSink) Marker(*marker.Marker) error { return errFull }

func TestASinksLimitEndsTheReadingBeforeTheInputEnds(t *testing.T) {
	const junk = 1 << 20
	data := traceOf(t, func() { trace.Log(context.Background(), "", "first") })
	// The library reads one generation at a time. Going on, it would meet the junk, and warn.
	input := bytes.NewReader(append(data, bytes.Repeat([]byte{0xff}, junk)...))
	var sink fullSink
	err := gotrace.Read(input, format.DefaultOptions(), &sink)
	if !errors.Is(err, errFull) || len(sink.Warnings) > 0 {
		t.Errorf("got %v and %v", err, sink.Warnings)
	}
}

func TestManyOpenTasksAreNotHeldAndStillBecomeWholeSpans(t *testing.T) {
	const tasks = 10_050
	data := traceOf(t, func() {
		var open []*trace.Task
		for range tasks {
			_, task := trace.NewTask(context.Background(), "job")
			open = append(open, task)
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			for _, task := range open {
				task.End()
			}
		}()
		<-done
	})
	var starts int
	ends := map[int64]bool{}
	for _, m := range read(t, data).Markers {
		if m.Name == "job" && m.Phase == marker.Start {
			starts++
		} else if m.Name == "job" {
			ends[m.End] = true
		}
	}
	if starts != 50 || len(ends) != tasks {
		t.Fatalf("got %d starts and %d ends", starts, len(ends))
	}
	for _, s := range mapTrace(t, data, false).Spans {
		if s.Name() != "job" {
			continue
		}
		end := int64(s.EndTimestamp())
		if !ends[end] || s.Attr("go.task.id") == "" {
			t.Fatalf("task %q has the end %d", s.Attr("go.task.id"), end)
		}
		delete(ends, end)
	}
	if len(ends) > 0 {
		t.Errorf("%d tasks are lost", len(ends))
	}
}

func TestATraceWithoutAWallClockEndsWhenItsFileWasWritten(t *testing.T) {
	const batch, frequency, procStatus, goStatus, regionBegin, stringTable, text = 1, 8, 13, 25, 42, 4, 5
	data := []byte("go 1.22 trace\x00\x00\x00")
	for _, events := range [][]byte{
		{procStatus, 1, 0, 1, goStatus, 1, 1, 1, 2, regionBegin, 1, 0, 1, 0},
		{frequency, 1}, // A tick is a second.
		{stringTable, text, 1, 1, 'r'},
	} {
		data = append(data, batch, 1, 1, 1, byte(len(events)))
		data = append(data, events...)
	}
	opt := format.DefaultOptions()
	opt.ModTime = time.Unix(1700000000, 0)
	var sink formattest.Sink
	if err := gotrace.Read(bytes.NewReader(data), opt, &sink); err != nil {
		t.Fatal(err)
	}
	if len(sink.Markers) != 1 || sink.Markers[0].Start != opt.ModTime.UnixNano() || len(sink.Warnings) != 1 {
		t.Errorf("got %+v and %v", sink.Markers, sink.Warnings)
	}
}
