package recording_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// An intact recording is a snapshot of spans with distinct names, in several chunks.
type intact struct {
	data  []byte
	spans map[string]string
	// blocks has the offsets at which blocks start, and then the file's length.
	blocks []int
}

func newIntact(t *testing.T) intact {
	rec, err := bridge.New(bridge.WithBufferSize(ring.MinSize))
	must(t, err)
	for n := range 40 {
		_, span := rec.TracerProvider().Tracer("test").
			Start(t.Context(), fmt.Sprintf("<span %d>", n), trace.WithAttributes(attribute.Int("n", n)))
		span.End()
	}
	var out bytes.Buffer
	must(t, rec.Snapshot(&out))
	must(t, rec.Shutdown(t.Context()))
	r := intact{data: out.Bytes()}
	r.spans, _ = read(t, r.data)
	for at := 0; at < len(r.data); at += int(binary.LittleEndian.Uint32(r.data[at+12:])) {
		r.blocks = append(r.blocks, at)
	}
	r.blocks = append(r.blocks, len(r.data))
	return r
}

// read returns each span's content by its name, and the reports of damage.
func read(t *testing.T, data []byte) (map[string]string, []format.Warning) {
	var sink formattest.Sink
	must(t, recording.Read(bytes.NewReader(data), format.DefaultOptions(), &sink))
	spans := map[string]string{}
	for _, s := range spantest.Spans(sink.Batches...) {
		if whole := s.Service() != "" && s.Scope.Scope().Name() != ""; whole == (s.Attr(marker.KeyIncomplete) != "") {
			t.Fatalf("%s has the service %q and the attributes %v", s.Name(), s.Service(), s.Attributes().AsRaw())
		}
		spans[s.Name()] = fmt.Sprint(s.TraceID(), s.SpanID(), s.StartTimestamp(), s.EndTimestamp(), s.Kind(),
			s.Flags(), s.Attr("n"))
	}
	return spans, slices.DeleteFunc(sink.Warnings, func(w format.Warning) bool { return !w.Damage })
}

// check reads a copy in which the original's bytes from..to are damaged. It wants
// no span that was not recorded, all from the other blocks, and a report.
func (r intact) check(t *testing.T, what string, damaged []byte, from, to int) []format.Warning {
	t.Helper()
	got, damage := read(t, damaged)
	for name, content := range got {
		if r.spans[name] != content {
			t.Fatalf("%s: invented %q: %s", what, name, content)
		}
	}
	for name := range r.spans {
		i, _ := slices.BinarySearch(r.blocks, bytes.Index(r.data, []byte(name)))
		if spared := r.blocks[i] <= from || r.blocks[i-1] >= to; spared && got[name] == "" {
			t.Fatalf("%s: lost %q, whose block is whole", what, name)
		}
	}
	if len(damage) == 0 {
		t.Fatalf("%s: no damage is reported", what)
	}
	return damage
}

func TestACutAtEveryLength(t *testing.T) {
	r := newIntact(t)
	for length := 1; length < len(r.data); length++ {
		r.check(t, fmt.Sprint("cut at ", length), r.data[:length], length, len(r.data))
	}
	if got, _ := read(t, r.data[:len(r.data)-1]); len(got) != len(r.spans)-1 {
		t.Errorf("a cut in the last span leaves %d of %d", len(got), len(r.spans))
	}
}

func TestFlippedBits(t *testing.T) {
	r, random := newIntact(t), rand.New(rand.NewPCG(1, 1))
	for round := range 2000 {
		at := random.IntN(len(r.data))
		if round%2 == 0 {
			at = r.blocks[random.IntN(len(r.blocks)-1)] + random.IntN(48)
		}
		damaged := slices.Clone(r.data)
		damaged[at] ^= 1 << random.IntN(8)
		report := r.check(t, fmt.Sprint("flip at ", at), damaged, at, at+1)[0]
		i, _ := slices.BinarySearch(r.blocks, at+1)
		if int(report.Offset) != r.blocks[i-1] || !strings.Contains(report.Message, "expected ") ||
			!strings.Contains(report.Message, ", found ") {
			t.Fatalf("flip at %d, in the block at %d: %v", at, r.blocks[i-1], report)
		}
	}
}

func TestJunkPutInAndBytesTakenOut(t *testing.T) {
	r, random := newIntact(t), rand.New(rand.NewPCG(2, 2))
	for range 500 {
		at := random.IntN(len(r.data) + 1)
		junk := slices.Concat([]byte("junk"), []byte(ring.Magic), bytes.Repeat([]byte{0xa5}, random.IntN(3000)))
		r.check(t, fmt.Sprint("junk at ", at), slices.Concat(r.data[:at], junk, r.data[at:]), at, at)
		// Bytes that are missing from the last block look like a cut.
		if to := at + 1 + random.IntN(100); to < r.blocks[len(r.blocks)-2] {
			r.check(t, fmt.Sprint("hole at ", at), slices.Concat(r.data[:at], r.data[to:]), at, to)
		}
	}
}

func TestAMissingBlockIsReported(t *testing.T) {
	r := newIntact(t)
	from, to := r.blocks[len(r.blocks)-3], r.blocks[len(r.blocks)-2]
	r.check(t, "without a block", slices.Concat(r.data[:from], r.data[to:]), from, to)
}

func TestACutMappedFileGivesWhatIsLeft(t *testing.T) {
	data := stored(t, "mapped")
	whole, _ := read(t, data)
	for length := 1; length < len(data); length += 509 {
		got, damage := read(t, data[:length])
		if len(damage) == 0 || length > len(data)*3/4 && len(got) != len(whole) {
			t.Fatalf("cut at %d: %d of %d spans; %v", length, len(got), len(whole), damage)
		}
	}
}

func TestDetectsARecordingWhoseStartIsDamaged(t *testing.T) {
	data := stored(t, "snapshot")
	for head, want := range map[string]bool{
		string(data[:5]):                 true,
		string(data[30:]):                true,
		"\x89PNG\r\n":                    false,
		`{"text": "` + ring.Magic + `"}`: false,
		"":                               false,
	} {
		if got := recording.Detect([]byte(head)); got != want {
			t.Errorf("Detect(%.20q) = %t", head, got)
		}
	}
}

// unseal repairs the headers' checksums and clears the bodies', so that a
// fuzzer's changes reach the code behind them.
func unseal(data []byte) []byte {
	data = slices.Clone(data)
	for rest := data; ; rest = rest[len(ring.Magic):] {
		i := bytes.Index(rest, []byte(ring.Magic))
		if i < 0 || len(rest)-i < 48 {
			return data
		}
		rest = rest[i:]
		binary.LittleEndian.PutUint16(rest[8:], 1)
		binary.LittleEndian.PutUint32(rest[28:], crc32.Checksum(rest[:28], crc32.MakeTable(crc32.Castagnoli)))
		clear(rest[36:40])
	}
}

func FuzzRead(f *testing.F) {
	f.Add(stored(f, "snapshot"))
	mapped := stored(f, "mapped")
	f.Add(mapped[:1500])
	for at := 0; at < len(mapped); at += int(binary.LittleEndian.Uint32(mapped[at+12:])) {
		if binary.LittleEndian.Uint32(mapped[at+32:]) > 0 {
			f.Add(mapped[at : at+2048])
		}
	}
	survives := formattest.Survives(recording.Read)
	f.Fuzz(func(t *testing.T, data []byte) {
		data = unseal(data)
		survives(t, data)
		must(t, recording.Dump(io.Discard, bytes.NewReader(data), format.Limits{}))
	})
}
