package bridge_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

func TestTheEnvironmentSetsTheFolderAndTheSize(t *testing.T) {
	const unset = 16 << 20
	for text, want := range map[string]int64{
		"": unset, "262144": 262144, "2MiB": 2 << 20, "300kb": 300_000, "1B": 128 << 10,
		"2GiB": unset, "0": unset, "-1": unset, "1.5MiB": unset, "64M": unset, "MiB": unset, "99999999999GB": unset,
	} {
		dir := t.TempDir()
		t.Setenv("SPANMARK_DIR", dir)
		t.Setenv("SPANMARK_BUFFER_SIZE", text)
		handled.Take()
		rec, err := bridge.New()
		must(t, err)
		must(t, rec.Shutdown(t.Context()))
		info, err := os.Stat(onlyFile(t, dir))
		must(t, err)
		equal(t, "the size for "+text, info.Size(), want)
		isReported := strings.Contains(handled.Take(), "SPANMARK_BUFFER_SIZE is ignored")
		equal(t, "reported "+text, isReported, want == unset && text != "")
	}
}

func TestOptionsWinOverTheFolderAndTheSizeOfTheEnvironment(t *testing.T) {
	unused, dir := filepath.Join(t.TempDir(), "unused"), t.TempDir()
	t.Setenv("SPANMARK_DIR", unused)
	t.Setenv("SPANMARK_BUFFER_SIZE", "4MiB")
	newRecorder(t, bridge.WithDir(""))
	newRecorder(t, bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
	info, err := os.Stat(onlyFile(t, dir))
	must(t, err)
	equal(t, "size", info.Size(), 1<<20)
	_, err = os.Stat(unused)
	equal(t, "the other folder is missing", os.IsNotExist(err), true)
}

// A durationCase is a value for a setting, and whether it then acts on a span of 20 seconds.
type durationCase struct {
	text             string
	hasOption        bool
	acts, isReported bool
}

var durationCases = []durationCase{
	{text: ""},
	{text: "10s", acts: true},
	{text: "1m"},
	{text: "10s", hasOption: true},
	{text: "10", isReported: true},
	{text: "0s", isReported: true},
	{text: "-1s", isReported: true},
}

// run sets the variable, records that span, and returns what was exported. The option sets an hour.
func (c durationCase) run(t *testing.T, name string, option bridge.Option, more ...bridge.Option) []spantest.Span {
	t.Setenv(name, c.text)
	if c.hasOption {
		more = append(more, option)
	}
	var backend recordertest.Backend
	synctest.Test(t, func(t *testing.T) {
		rec := newRecorder(t, append(more, bridge.WithOTLP(&backend))...)
		equal(t, "reported "+c.text, strings.Contains(handled.Take(), name+" is ignored"), c.isReported)
		_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "slow")
		time.Sleep(20 * time.Second)
		span.End()
		must(t, rec.Shutdown(t.Context()))
	})
	return backend.Spans()
}

func TestTheEnvironmentWatchesForHangs(t *testing.T) {
	for _, c := range durationCases {
		dir := t.TempDir()
		t.Setenv("SPANMARK_DIR", dir)
		spans := c.run(t, "SPANMARK_HANG_AFTER", bridge.WithSnapshotOnHang(time.Hour, dir))
		snapshots, _ := filepath.Glob(filepath.Join(dir, "hang-*"))
		equal(t, "a span of the hang with "+c.text, len(spantest.Named(spans, "hang")) == 1, c.acts)
		equal(t, "a snapshot with "+c.text, len(snapshots) == 1, c.acts)
	}
}

func TestTheEnvironmentKeepsSlowTraces(t *testing.T) {
	for _, c := range durationCases {
		option := bridge.WithFlightMode(bridge.FlightMode{Slow: time.Hour})
		spans := c.run(t, "SPANMARK_KEEP_SLOW", option, bridge.WithSampler(sdktrace.NeverSample()))
		equal(t, "kept with "+c.text, len(spans) == 1, c.acts)
	}
}

func TestTheEnvironmentAndTheOptionBothRedact(t *testing.T) {
	t.Setenv("SPANMARK_REDACT", " *token* ,, card,")
	rec := newRecorder(t, bridge.WithRedaction("password"))
	var attributes []attribute.KeyValue
	for _, key := range []string{"api.token.id", "card", "password", "user"} {
		attributes = append(attributes, attribute.String(key, "seen"))
	}
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "login", trace.WithAttributes(attributes...))
	span.End()
	s := one(t, snapshot(t, rec), "login")
	equal(t, "values", []string{s.Attr("api.token.id"), s.Attr("card"), s.Attr("password"), s.Attr("user")},
		[]string{"REDACTED", "REDACTED", "REDACTED", "seen"})
}
