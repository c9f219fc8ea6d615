package xray

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

var intactLogs = []struct {
	name string
	log  []byte
	want []string
}{
	{
		"recursion",
		fdrLog(buffer(1, 10, enter(1, 0), enter(1, 5), exit(1, 5), exit(1, 5))),
		[]string{"t1 f1 15..20", "t1 f1 10..25"},
	},
	{
		"a tail call is a sibling of its caller",
		fdrLog(buffer(1, 0, enter(1, 0), call(2, 1, 5), enter(2, 1), exit(2, 4))),
		[]string{"t1 f1 0..5 xray.tail_call=true", "t1 f2 6..10"},
	},
	{
		"an exception unwinds to the function that exits",
		fdrLog(buffer(1, 0, enter(1, 0), enter(2, 1), enter(3, 1), enter(4, 1), exit(2, 7), exit(1, 1))),
		[]string{"t1 f4 3..10 xray.unwound=true", "t1 f3 2..10 xray.unwound=true", "t1 f2 1..10", "t1 f1 0..11"},
	},
	{
		"arguments",
		fdrLog(buffer(1, 0, call(3, 1, 0), meta(6, u64(42)), call(3, 2, 1),
			meta(6, u64(1)), meta(6, u64(1<<64-1)), exit(2, 1), exit(1, 1))),
		[]string{"t1 f2 1..2 xray.argument=[1,-1]", "t1 f1 0..3 xray.argument=42"},
	},
	{
		"events advance the clock",
		fdrLog(buffer(1, 0, enter(1, 0), custom(5, "héllo"), custom(1, "\xff\x00"), exit(1, 4))),
		[]string{"t1 custom event @5 xray.event.data=héllo", "t1 custom event @6 xray.event.data=/wA=", "t1 f1 0..10"},
	},
	{
		"a long gap and a move to another CPU set the clock anew",
		fdrLog(buffer(1, 0, enter(1, 0), meta(3, u64(epoch+5e9)), enter(2, 1),
			newCPU(9, epoch+6e9), exit(2, 0), exit(1, 1))),
		[]string{"t1 f2 5000000001..6000000000", "t1 f1 0..6000000001"},
	},
	{
		"a wrapped ring starts and ends inside calls",
		fdrLog(buffer(1, 200, exit(3, 0), exit(1, 1), enter(4, 1)), buffer(2, 150, enter(1, 0), exit(1, 1)),
			buffer(1, 100, exit(2, 0), enter(3, 1))),
		[]string{"t1 f2 ..100", "t1 f3 101..200", "t1 f1 ..201", "t1 f4 202..", "t2 f1 150..151"},
	},
	{
		"empty buffers",
		fdrLog(meta(7, u64(0)), buffer(1, 0), buffer(2, 0, enter(1, 0), exit(1, 1))),
		[]string{"t2 f1 0..1"},
	},
	{
		"the runtime cuts a buffer short for a typed event",
		fdrLog(shorten(buffer(1, 0, enter(1, 0), typed(2, 42, "ok"), custom(1, "lost")), 16),
			buffer(1, 10, exit(1, 0))),
		[]string{"t1 typed event @2 xray.event.type=42 xray.event.data=ok", "t1 f1 0..10 spanmark.incomplete=true"},
	},
	{
		"basic mode with threads in turn",
		basicLog(basicCall(1, 0, 1, 0), basicCall(2, 3, 2, 1), basicArg(2, 2, 7),
			basicCall(1, 2, 1, 5), basicCall(2, 1, 2, 6)),
		[]string{"t1 f1 0..5 xray.tail_call=true", "t2 f2 1..6 xray.argument=7"},
	},
}

// shorten takes n bytes off a buffer and its extents.
func shorten(buffer []byte, n int) []byte {
	le.PutUint64(buffer[1:], le.Uint64(buffer[1:])-uint64(n))
	return buffer[:len(buffer)-n]
}

func TestIntactLogs(t *testing.T) {
	for _, tc := range intactLogs {
		t.Run(tc.name, func(t *testing.T) {
			got := readWith(t, tc.log, format.DefaultOptions())
			checkMarkers(t, got, tc.want...)
			checkDamage(t, got)
			checkNote(t, got, "--symbols")
		})
	}
}

func TestClockOfTicks(t *testing.T) {
	// Two hours at 2.5 GHz overflow 64 bits on the way to nanoseconds.
	const first, length = 5e12, 2 * time.Hour
	log := slices.Concat(header(5, 1, 2.5e9),
		bufferAtTick(1, 0, first, enter(1, 0), meta(3, u64(first+7200*2.5e9)), exit(1, 0)))
	noon := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		start, modified, want time.Time
		estimated             bool
	}{
		"start given":    {start: noon, modified: noon.Add(time.Minute), want: noon},
		"file's time":    {modified: noon, want: noon.Add(-length), estimated: true},
		"standard input": {want: time.Unix(0, 0), estimated: true},
	} {
		t.Run(name, func(t *testing.T) {
			opt := format.DefaultOptions()
			opt.Start, opt.ModTime = tc.start, tc.modified
			got := readWith(t, log, opt)
			m := got.Markers[0]
			if m.Start != tc.want.UnixNano() || m.End-m.Start != int64(length) {
				t.Errorf("got %v for %v, want %v for %v",
					time.Unix(0, m.Start), time.Duration(m.End-m.Start), tc.want, length)
			}
			if !slices.Contains(m.Fields, attribute.Int("xray.cpu", 3)) {
				t.Errorf("no CPU among %v", m.Fields)
			}
			flagged := slices.Contains(m.Process.Attributes, attribute.Bool(marker.KeyClockEstimated, true))
			if flagged != tc.estimated {
				t.Errorf("clock flagged as estimated: %v", flagged)
			}
			if tc.estimated {
				checkNote(t, got, "--start")
			}
		})
	}
}

func TestClockThatRunsBackwardsIsReported(t *testing.T) {
	got := readWith(t, fdrLog(buffer(1, 100, enter(1, 0), newCPU(1, epoch+90), exit(1, 0))), format.DefaultOptions())
	checkMarkers(t, got, "t1 f1 100..100")
	checkNote(t, got, "backwards")
}

func TestProcessIsNamedAfterTheProgram(t *testing.T) {
	opt := format.DefaultOptions()
	opt.Name = filepath.Join("logs", "xray-log.server.Ab3xYz")
	got := readWith(t, intactLogs[0].log, opt).Markers[0].Process.Attributes
	want := []attribute.KeyValue{attribute.String("service.name", "server"), attribute.Int("process.pid", fixturePID)}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func withSymbols(t *testing.T, content string) format.Options {
	t.Helper()
	opt := format.DefaultOptions()
	opt.Symbols = filepath.Join(t.TempDir(), "server.yaml")
	if err := os.WriteFile(opt.Symbols, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return opt
}

func TestNamesFromAMap(t *testing.T) {
	const text = "---\n- { id: 1, function-name: _ZN4shop3payEPKci }\n" +
		"- { id: 2, function-name: 'run(long)' }\n" +
		"- { id: 3, function-name: '@(21dd0)' }\n...\n"
	log := fdrLog(buffer(1, 0, enter(1, 0), enter(2, 1), enter(3, 1), enter(4, 1)))
	windows := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
	for name, content := range map[string]string{"clean": text, "saved on Windows": windows} {
		t.Run(name, func(t *testing.T) {
			got := readWith(t, log, withSymbols(t, content))
			checkMarkers(t, got, "t1 shop::pay(char const*, int) 0..", "t1 run(long) 1..", "t1 f3 2..", "t1 f4 3..")
			checkNote(t, got, "no name for 2 of the log's 4 functions")
		})
	}
}

func TestRefusals(t *testing.T) {
	log := intactLogs[0].log
	missing := format.DefaultOptions()
	missing.Symbols = filepath.Join(t.TempDir(), "nothing")
	for _, tc := range []struct {
		log  []byte
		opt  format.Options
		want string
	}{
		{log[:20], format.DefaultOptions(), "no XRay header"},
		{header(5, 1, 0), format.DefaultOptions(), "no XRay header"},
		{header(2, 1, 1e9), format.DefaultOptions(), "FDR log has version 2, want 5"},
		{log, missing, "nothing"},
		{log, withSymbols(t, ""), "want an ELF binary or the YAML"},
		{log, withSymbols(t, "rules: []"), "want an ELF binary or the YAML"},
		{log, withSymbols(t, "- name: x"), "entry 1 has no id"},
		{log, withSymbols(t, "\x7fELF and no more"), "server.yaml"},
	} {
		err := Read(bytes.NewReader(tc.log), tc.opt, &formattest.Sink{})
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got error %v, want %q", err, tc.want)
		}
	}
}

func TestLogWithoutCallsSaysHowToGetSome(t *testing.T) {
	checkNote(t, readWith(t, fdrLog(), format.DefaultOptions()), "patch_premain")
}

func TestSinkErrorEndsTheReading(t *testing.T) {
	for _, tc := range intactLogs {
		var sink formattest.FullSink
		err := Read(bytes.NewReader(tc.log), format.DefaultOptions(), &sink)
		if !errors.Is(err, formattest.ErrFull) || sink.Offered != 1 {
			t.Errorf("%s: got %v after %d markers", tc.name, err, sink.Offered)
		}
	}
}

func TestAnArgumentWithoutAnEntryIsNamed(t *testing.T) {
	log := basicLog(basicCall(1, 0, 7, 10), basicCall(1, 1, 7, 20), basicArg(1, 7, 99))
	checkNote(t, readWith(t, log, format.DefaultOptions()), "left out 1 value of xray.argument")
}
