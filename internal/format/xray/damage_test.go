package xray

import (
	"bytes"
	"slices"
	"testing"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

func TestDamagedLogs(t *testing.T) {
	// Each of these buffers has 80 bytes before its first call, and 96 in all.
	first, second := buffer(1, 0, enter(1, 0), exit(1, 5)), buffer(2, 10, enter(2, 0), exit(2, 5))
	huge := slices.Clone(first)
	le.PutUint64(huge[1:], 1<<62)
	for _, tc := range []struct {
		name   string
		log    []byte
		want   []string
		damage string
	}{
		{
			"junk full of the byte that opens a buffer",
			fdrLog(first, []byte("\x63\x0f\x0f\x0f\x0f"), second),
			[]string{"t1 f1 0..5", "t2 f2 10..15"},
			"byte 128: want a buffer's whole preamble, found junk that starts like a metadata record of kind 49; " +
				"skipped 5 bytes to byte 133",
		},
		{
			"cut inside a record",
			fdrLog(first, second[:92]),
			[]string{"t1 f1 0..5", "t2 f2 10.."},
			"byte 216: a buffer of thread 2 is cut inside a function-exit record; skipped 4 bytes to byte 220",
		},
		{
			"cut inside a preamble",
			fdrLog(first, second[:40]),
			[]string{"t1 f1 0..5"},
			"byte 128: want a buffer's whole preamble, found only a part; skipped 40 bytes to byte 168",
		},
		{
			"bytes missing before the next buffer",
			fdrLog(first[:88], second),
			[]string{"t1 f1 0..", "t2 f2 10..15"},
			"byte 120: a buffer of thread 1 is cut after a function-enter record, 8 bytes early",
		},
		{
			"extents larger than any file",
			fdrLog(huge, second),
			[]string{"t1 f1 0..5", "t2 f2 10..15"},
			"byte 128: a buffer of thread 1 is cut after a function-exit record, 2147483551 bytes early",
		},
		{
			"junk in a buffer that first looks like a call",
			fdrLog(buffer(1, 0, enter(1, 0), []byte("PPPPPPPP"), []byte("~~~~~~~~"), exit(1, 1)), second),
			[]string{"t1 f1 0..", "t2 f2 10..15"},
			"byte 120: invalid function-enter record after a function-enter record in a buffer of thread 1; " +
				"skipped 24 bytes to byte 144",
		},
		{
			"event larger than its buffer",
			fdrLog(buffer(1, 0, enter(1, 0), meta(5, u32(1<<30))), second),
			[]string{"t1 f1 0..", "t2 f2 10..15"},
			"byte 120: a buffer of thread 1 is cut inside a custom-event record; skipped 16 bytes to byte 136",
		},
		{
			"calls across a lost buffer",
			fdrLog(buffer(1, 0, enter(1, 0), enter(2, 1)), make([]byte, 96),
				buffer(1, 20, enter(4, 0), exit(4, 1), exit(3, 1), exit(1, 1))),
			[]string{
				"t1 f4 20..21", "t1 f3 20..22 spanmark.start_unknown=true",
				"t1 f2 1..23 spanmark.incomplete=true xray.unwound=true", "t1 f1 0..23 spanmark.incomplete=true",
			},
			"byte 128: want a buffer's whole preamble, found junk that starts like a function-enter record; " +
				"skipped 96 bytes to byte 224",
		},
		{
			"junk in basic mode",
			basicLog(basicCall(1, 0, 1, 0), basicCall(1, 1, 1, 5), []byte("\x00\x00junk\x00"),
				basicCall(1, 0, 2, 6), basicCall(1, 1, 2, 7)),
			[]string{"t1 f1 0..5", "t1 f2 6..7"},
			"byte 96: no valid record after a function-exit record; skipped 7 bytes to byte 103",
		},
		{
			"cut in basic mode",
			basicLog(basicCall(1, 0, 1, 0), basicCall(1, 1, 1, 5)[:31]),
			[]string{"t1 f1 0.."},
			"byte 64: the log is cut inside the record after a function-enter record",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := readWith(t, tc.log, format.DefaultOptions())
			checkMarkers(t, got, tc.want...)
			checkDamage(t, got, tc.damage)
		})
	}
}

func TestEveryCutKeepsTheCallsBeforeIt(t *testing.T) {
	var log []byte
	var ends []int // Where the exit of each call ends.
	for i := range uint32(3) {
		log = append(log, buffer(1, uint64(i)*100, enter(i+1, 0), custom(1, "\x0f"), exit(i+1, 1))...)
		ends = append(ends, headerSize+len(log))
	}
	log = fdrLog(log)
	for size := headerSize + 1; size <= len(log); size++ {
		got := readWith(t, log[:size], format.DefaultOptions())
		calls := len(slices.DeleteFunc(got.Markers, func(m marker.Marker) bool { return m.Phase != marker.Interval }))
		want, atEnd := slices.BinarySearch(ends, size)
		if atEnd {
			want++
		}
		damaged := slices.ContainsFunc(got.Warnings, func(w format.Warning) bool { return w.Damage })
		if calls != want || damaged == atEnd {
			t.Errorf("%d bytes: got %d calls and %v, want %d calls", size, calls, got.Warnings, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, tc := range intactLogs {
		f.Add(tc.log)
	}
	f.Add(slices.Concat(header(5, 1, 2.5e9), bufferAtTick(1, 0, 1000, enter(1, 0), exit(1, 9))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got formattest.Sink
		if err := Read(bytes.NewReader(data), format.DefaultOptions(), &got); err != nil {
			return
		}
		if len(got.Markers) > len(data)/functionSize {
			t.Errorf("%d markers from %d bytes", len(got.Markers), len(data))
		}
		for _, m := range got.Markers {
			if m.Name == "" || m.Start < 0 || m.End < 0 || m.Phase == marker.Interval && m.End < m.Start {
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
