package xray

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

// epoch is a time in 2027, from which the fixtures count.
const epoch = 1_800_000_000_000_000_000

const fixturePID = 77

func header(version, mode uint16, frequency uint64) []byte {
	b := le.AppendUint16(le.AppendUint16(nil, version), mode)
	return append(le.AppendUint64(le.AppendUint32(b, 3), frequency), make([]byte, 16)...)
}

func fdrLog(parts ...[]byte) []byte { return slices.Concat(header(5, 1, 1e9), slices.Concat(parts...)) }

// meta pads a metadata record with junk, as the runtime does.
func meta(kind byte, data []byte) []byte {
	return append(append([]byte{kind<<1 | 1}, data...), bytes.Repeat([]byte{0x0f}, 15-len(data))...)
}

func u32(v uint32) []byte { return le.AppendUint32(nil, v) }
func u64(v uint64) []byte { return le.AppendUint64(nil, v) }

// buffer starts a thread's buffer at some nanoseconds after the epoch.
func buffer(tid uint32, at uint64, records ...[]byte) []byte {
	return bufferAtTick(tid, at, epoch+at, records...)
}

func bufferAtTick(tid uint32, micros, tick uint64, records ...[]byte) []byte {
	body := slices.Concat(meta(0, u32(tid)), meta(4, append(u64(micros/1e6), u32(uint32(micros%1e6))...)),
		meta(9, u32(fixturePID)), newCPU(3, tick), slices.Concat(records...))
	return append(meta(7, u64(uint64(len(body)))), body...)
}

func newCPU(cpu uint16, tick uint64) []byte {
	return meta(2, le.AppendUint64(le.AppendUint16(nil, cpu), tick))
}

func call(kind, id, delta uint32) []byte { return append(u32(id<<4|kind<<1), u32(delta)...) }
func enter(id, delta uint32) []byte      { return call(0, id, delta) }
func exit(id, delta uint32) []byte       { return call(1, id, delta) }

func custom(delta uint32, payload string) []byte {
	return append(meta(5, append(u32(uint32(len(payload))), u32(delta)...)), payload...)
}

func typed(delta uint32, typ uint16, payload string) []byte {
	return append(meta(8, le.AppendUint16(append(u32(uint32(len(payload))), u32(delta)...), typ)), payload...)
}

func basicLog(parts ...[]byte) []byte {
	return slices.Concat(header(3, 0, 1e9), slices.Concat(parts...))
}

func basicCall(tid uint32, kind byte, id uint32, at uint64) []byte {
	return slices.Concat([]byte{0, 0, 0, kind}, u32(id), u64(epoch+at), u32(tid), u32(fixturePID), u64(0))
}

func basicArg(tid, id uint32, argument uint64) []byte {
	return slices.Concat([]byte{1, 0, 0, 0}, u32(id), u32(tid), u32(fixturePID), u64(argument), u64(0))
}

func readWith(t *testing.T, data []byte, opt format.Options) *formattest.Sink {
	t.Helper()
	if !Detect(data) {
		t.Fatal("not detected")
	}
	var sink formattest.Sink
	if err := Read(bytes.NewReader(data), opt, &sink); err != nil {
		t.Fatal(err)
	}
	return &sink
}

// brief writes a marker as "thread name start..end fields", without the function's id.
func brief(m marker.Marker) string {
	times := map[marker.Phase]string{
		marker.Instant:  fmt.Sprint("@", m.Start-epoch),
		marker.Interval: fmt.Sprint(m.Start-epoch, "..", m.End-epoch),
		marker.Start:    fmt.Sprint(m.Start-epoch, ".."),
		marker.End:      fmt.Sprint("..", m.End-epoch),
	}
	words := []string{fmt.Sprint("t", m.Thread.ID), strings.Replace(m.Name, "function ", "f", 1), times[m.Phase]}
	for _, kv := range m.Fields {
		if kv.Key != "xray.function.id" {
			words = append(words, string(kv.Key)+"="+kv.Value.String())
		}
	}
	return strings.Join(words, " ")
}

func checkMarkers(t *testing.T, got *formattest.Sink, want ...string) {
	t.Helper()
	var briefs []string
	for _, m := range got.Markers {
		briefs = append(briefs, brief(m))
	}
	if diff := cmp.Diff(want, briefs); diff != "" {
		t.Errorf("markers (-want +got):\n%s", diff)
	}
}

func checkDamage(t *testing.T, got *formattest.Sink, want ...string) {
	t.Helper()
	var damage []string
	for _, w := range got.Warnings {
		if w.Damage {
			damage = append(damage, w.String())
		}
	}
	if diff := cmp.Diff(want, damage); diff != "" {
		t.Errorf("damage (-want +got):\n%s", diff)
	}
}

func checkNote(t *testing.T, got *formattest.Sink, part string) {
	t.Helper()
	isTheNote := func(w format.Warning) bool { return !w.Damage && strings.Contains(w.Message, part) }
	if !slices.ContainsFunc(got.Warnings, isTheNote) {
		t.Errorf("no note with %q among %v", part, got.Warnings)
	}
}
