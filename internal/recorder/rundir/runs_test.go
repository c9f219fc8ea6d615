package rundir_test

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestMain(m *testing.M) {
	otel.SetErrorHandler(new(recordertest.ErrorLog)) // The runs tell of the exports that they are made to fail.
	m.Run()
}

const bufferSize = 1 << 20

// A run says what a process did before it ended.
type run struct {
	service string
	// spans is how many it ended. fullRing of them leave too little unused for the file to shrink.
	spans int
	// hangs leaves a span open.
	hangs bool
	// exports gives the run a destination, and isDelivered has that take the ended spans.
	exports, isDelivered bool
	isKilled             bool
	// report is the runtime's. With one, or with awaitsReport, the file has a place for it.
	report       string
	awaitsReport bool
}

const fullRing = 8000

var (
	emptyRun       = run{exports: true, isKilled: true}
	deliveredRun   = run{spans: 1, exports: true, isDelivered: true}
	uncollectedRun = run{spans: 1}
	owingRun       = run{spans: 1, exports: true}
	killedRun      = run{spans: 1, hangs: true, isKilled: true}
	crashedRun     = run{spans: 1, exports: true, isDelivered: true, isKilled: true, report: "panic: on purpose\n"}
)

// content returns the file that the run leaves.
func (r run) content(t *testing.T) []byte {
	t.Helper()
	dir := t.TempDir()
	options := []bridge.Option{
		bridge.WithDir(dir), bridge.WithBufferSize(bufferSize), bridge.WithExportInterval(time.Hour),
		bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"+r.service))),
	}
	if r.exports {
		options = append(options, bridge.WithOTLP(&recordertest.Backend{Before: func(context.Context) error {
			if !r.isDelivered {
				return errors.New("down")
			}
			return nil
		}}))
	}
	rec, err := bridge.New(options...)
	must(t, err)
	tracer := rec.TracerProvider().Tracer("test")
	filler := trace.WithAttributes(attribute.String("filler", strings.Repeat("x", 100)))
	for range r.spans {
		_, span := tracer.Start(t.Context(), "work", filler)
		span.End()
	}
	if r.hangs {
		tracer.Start(t.Context(), "hung")
	}
	_ = rec.ForceFlush(t.Context()) // It fails unless isDelivered.
	if !r.isKilled {
		_ = rec.Shutdown(t.Context())
	}
	data, err := os.ReadFile(filepath.Join(dir, names(t, dir)[0]))
	must(t, err)
	_ = rec.Shutdown(t.Context())
	if r.report == "" && !r.awaitsReport {
		return data
	}
	return slices.Concat(data, crashHead(data), []byte(r.report), make([]byte, 1000))
}

// crashHead returns a block of kind 7 for a file's run, as docs/recording-format.md has it.
func crashHead(file []byte) []byte {
	head := ring.New(ring.Config{Size: ring.MinSize}).CrashHead(0, 0)
	copy(head[16:24], file[16:24])
	binary.LittleEndian.PutUint32(head[28:], crc32.Checksum(head[:28], crc32.MakeTable(crc32.Castagnoli)))
	return head
}

// A history is a folder to which a test adds files, each a minute younger than the last.
type history struct {
	t     *testing.T
	dir   string
	now   time.Time
	added int
}

func newHistory(t *testing.T) *history {
	return &history{t: t, dir: t.TempDir(), now: time.Now().Add(-1000 * time.Hour).Truncate(time.Second)}
}

// add returns the file's name.
func (h *history) add(kind string, content []byte) string {
	h.added++
	h.now = h.now.Add(time.Minute)
	name := ourName(kind, h.added)
	must(h.t, os.WriteFile(h.path(name), content, 0o600))
	must(h.t, os.Chtimes(h.path(name), time.Time{}, h.now))
	return name
}

func (h *history) run(r run) string         { return h.add("run", r.content(h.t)) }
func (h *history) snapshot(size int) string { return h.add("hang", make([]byte, size)) }
func (h *history) path(name string) string  { return filepath.Join(h.dir, name) }

func (h *history) stat(name string) os.FileInfo {
	h.t.Helper()
	info, err := os.Stat(h.path(name))
	must(h.t, err)
	return info
}

// sizeOf returns that of some files together.
func (h *history) sizeOf(names ...string) (size int64) {
	for _, name := range names {
		size += h.stat(name).Size()
	}
	return size
}

// settle notes what a later run does when it has sent all of a file.
func (h *history) settle(name string) {
	claim, err := rundir.NewClaim(h.path(name))
	must(h.t, err)
	must(h.t, errors.Join(claim.SetFlags(ring.Settled), claim.Release()))
}

func (h *history) shrinkAll() {
	h.t.Helper()
	must(h.t, rundir.Prune(h.dir, 1<<30))
}

func (h *history) expect(want ...string) {
	h.t.Helper()
	if got := names(h.t, h.dir); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		h.t.Fatalf("the folder has %q, want %q", got, want)
	}
}
