package jfr

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

func TestDamagedRecordings(t *testing.T) {
	r := declare("E event startTime:long", "Text event startTime:long s:java.lang.String",
		"Loop self:Loop", "Deep event startTime:long loop:Loop")
	at := func(times ...int64) []byte { // Each event has six bytes.
		var b []byte
		for _, time := range times {
			b = append(b, r.event("E", num(2*time))...)
		}
		return b
	}
	first, second := r.chunk(0, at(1, 2)), r.chunk(10, at(11, 12))
	n := len(first)
	live := append(slices.Clone(first), at(3)...)
	live[atState] = 1
	for _, tc := range []struct {
		name    string
		data    []byte
		times   []int64
		warning string
	}{
		{"junk between chunks", slices.Concat(first, []byte("FLR\x00junk"), second), []int64{1, 2, 11, 12},
			fmt.Sprintf("byte %d: want a chunk's whole header; skipped 8 bytes to byte %d", n, n+8)},
		{"cut before a later chunk's metadata", slices.Concat(first, second[:77]), []int64{1, 2, 11},
			fmt.Sprintf("byte %d: the chunk at byte %d is cut after 77 of its %d bytes; "+
				"events may lack stacks and names", n+77, n, n)},
		{"bytes missing before the next chunk", slices.Concat(first, second[:77], r.chunk(20, at(21))),
			[]int64{1, 2, 11, 21},
			fmt.Sprintf("byte %d: the chunk at byte %d is cut after 77 of its %d bytes; "+
				"events may lack stacks and names", n+77, n, n)},
		{"zeros among events", r.chunk(0, at(1), make([]byte, 9), at(2, 3)), []int64{1, 2, 3},
			"byte 74: a record's size does not fit its chunk; skipped 9 bytes to byte 83"},
		{"unknown type", r.chunk(0, at(1), record(99), at(2, 3)), []int64{1, 2, 3},
			"byte 74: no event has type 99; skipped 5 bytes to byte 79"},
		{"string longer than the file", r.chunk(0, r.event("Text", num(0, 3, 1<<40)), at(2, 3)), []int64{2, 3},
			"byte 68: invalid Text event; skipped 13 bytes to byte 81"},
		{"more constants than bytes", r.chunk(0, record(1, num(0, 0, 0, 0, 1, 2, 1<<40)), at(2, 3)), []int64{2, 3},
			"byte 68: invalid constant pool, so events may lack stacks and names; skipped 17 bytes to byte 85"},
		{"type that contains itself", r.chunk(0, r.event("Deep", num(0, 0)), at(2, 3)), []int64{2, 3},
			"byte 68: invalid Deep event; skipped 7 bytes to byte 75"},
		{"no metadata at all", slices.Concat(first[:n-3], []byte{0xff, 0xff, 0xff}), nil,
			fmt.Sprintf("byte 0: the chunk has no whole metadata, without which its %d bytes cannot be read", n)},
		{"cut before the first chunk's metadata", slices.Concat(first[:80], second), []int64{1, 2, 11, 12},
			fmt.Sprintf("byte 80: the chunk at byte 0 is cut after 80 of its %d bytes; "+
				"events may lack stacks and names", n)},
		{"metadata that has moved", slices.Concat(first[:68], first[74:]), []int64{2},
			fmt.Sprintf("byte %d: the chunk at byte 0 is cut after %[1]d of its %d bytes; "+
				"events may lack stacks and names", n-6, n)},
		{"events after the last flush of a JVM that died", live, []int64{1, 2, 3}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := read(t, tc.data)
			checkEach(t, got, func(m marker.Marker) int64 { return m.Start - epoch }, tc.times...)
			if tc.warning == "" {
				checkWarnings(t, got)
			} else {
				checkWarnings(t, got, tc.warning)
			}
		})
	}
}

func TestEveryCutIsReportedAndSparesTheChunkBefore(t *testing.T) {
	first, second := orders(0), orders(100)
	for size := 1; size < len(second); size += 7 {
		got := read(t, first, second[:size])
		if len(got.Markers) < 2 || len(got.Warnings) == 0 || !got.Warnings[0].Damage {
			t.Errorf("%d bytes: got %d markers and warnings %v", size, len(got.Markers), got.Warnings)
		}
	}
}

func TestOldVersionIsRefusedByName(t *testing.T) {
	data := orders(0)
	copy(data[4:], []byte{0, 0, 0, 9})
	err := Read(bytes.NewReader(data), format.DefaultOptions(), &formattest.Sink{})
	if err == nil || !strings.Contains(err.Error(), "version is 0.9") {
		t.Errorf("got %v", err)
	}
}

func TestStackThatExpandsWithoutMeasureIsRefused(t *testing.T) {
	const frames = 10_000 // With a name of 64 KiB each, they would take 625 MiB.
	r := declare("E event startTime:long stackTrace:*jdk.types.StackTrace")
	data := r.chunk(0, r.event("E", num(0, 1)),
		r.constant("jdk.types.StackTrace", 1, num(0, frames), bytes.Repeat(num(1, 1), frames)),
		r.constant("jdk.types.Method", 1, num(0, 1, 0)),
		r.constant("jdk.types.Symbol", 1, str(strings.Repeat("x", 64<<10))))
	var sink formattest.Sink
	err := Read(bytes.NewReader(data), format.DefaultOptions(), &sink)
	limit := new(format.LimitError)
	if !errors.As(err, &limit) || limit.Setting != format.SettingMaxExpansion || len(sink.Markers) > 0 {
		t.Errorf("got %v and %d markers", err, len(sink.Markers))
	}
}

func TestSinkErrorEndsTheReading(t *testing.T) {
	var sink formattest.FullSink
	err := Read(bytes.NewReader(append(orders(0), orders(100)...)), format.DefaultOptions(), &sink)
	if !errors.Is(err, formattest.ErrFull) || sink.Offered != 1 {
		t.Errorf("got %v after %d markers", err, sink.Offered)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(orders(0))
	r := declare("Link n:float a:[]*Link s:[]java.lang.String",
		"E event startTime:long link:*Link loader:*jdk.types.ClassLoader wait:long @Timespan=TICKS",
		"jdk.GarbageCollection event startTime:long duration:long gcId:int",
		"jdk.GCPhasePause event startTime:long duration:long gcId:int",
		"jdk.JVMInformation event startTime:long javaArguments:java.lang.String jvmStartTime:long pid:long")
	f.Add(slices.Concat(
		r.chunk(0, r.constant("Link", 1, num(0, 0, 0, 0, 1, 1, 2), wide("é"), num(2, 1)),
			r.constant("java.lang.String", 1, str("s")),
			r.constant("jdk.types.ClassLoader", 1, num(0, 0)), r.event("E", num(0, 1, 1, 9)),
			r.event("jdk.GCPhasePause", num(2, 4, 1))),
		r.chunk(5, r.event("jdk.GarbageCollection", num(0, 10, 1)),
			r.event("jdk.JVMInformation", num(0), str("a"), num(1, 1)))))
	opt := format.DefaultOptions()
	opt.MaxBytes = 16 << 20
	f.Fuzz(func(t *testing.T, data []byte) {
		var got formattest.Sink
		if err := Read(bytes.NewReader(data), opt, &got); err != nil {
			return
		}
		for _, m := range got.Markers {
			if m.Process == nil || !utf8.ValidString(m.Name+m.Stack) ||
				m.Phase == marker.Interval && m.End <= m.Start || m.ID.IsValid() && m.ID == m.Parent {
				t.Errorf("invalid marker %+v", m)
			}
		}
		for _, w := range got.Warnings {
			if w.Offset > int64(len(data)) {
				t.Errorf("warning past the end: %v", w)
			}
		}
	})
}
