package geckoexporter

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

func TestAWindowIsWrittenWhenItsTimeIsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byWindow)
		pass(90 * time.Second)
		r.send(request("a1", "b1"))
		pass(59 * time.Second)
		r.send(request("a2"))
		r.expect()
		assert.EqualValues(t, 3, r.metric("spans_held"))
		pass(time.Second)
		r.expect("a1 a2 b1")

		r.send(request("a3"))
		r.send(request())
		pass(time.Hour)
		r.expect("a1 a2 b1", "a3")
		assert.EqualValues(t, 0, r.metric("spans_held"))
		assert.EqualValues(t, 4, r.metric("spans_written"))
		assert.EqualValues(t, 2, r.metric("profiles_written", byTime))
	})
}

func TestATraceIsWrittenWhenItFallsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byTraceID)
		r.send(request("a1", "b1", "a2"))
		pass(9 * time.Second)
		r.send(request("a3"))
		pass(time.Second)
		r.expect("b1")
		pass(9 * time.Second)
		r.expect("b1", "a1 a2 a3")
		assert.Equal(t, "spanmark-20000101T000019.000000Z-61000000000000000000000000000000.json.gz", r.files()[1])

		r.send(request("a4"))
		pass(10 * time.Second)
		r.expect("b1", "a1 a2 a3", "a4")
	})
}

func TestShutdownWritesWhatIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byTraceID)
		r.send(request("b1", "a1", "c1"))
		r.stop()
		r.expect("b1", "a1", "c1")
		assert.EqualValues(t, 3, r.metric("profiles_written", byShutdown))
	})
}

func TestEachTracesProfileKeepsTheSchemasOfItsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		td := request("a", "b", "c")
		for _, s := range spantest.Spans(td)[:2] {
			event := s.Events().AppendEmpty()
			event.SetName("depth")
			event.SetTimestamp(s.StartTimestamp())
			require.NoError(t, event.Attributes().FromRaw(map[string]any{marker.KeyType: "depth", "jobs": 3}))
		}
		scope := td.ResourceSpans().At(0).ScopeSpans().AppendEmpty().Scope()
		scope.SetName("depth")
		scope.Attributes().PutStr(marker.KeySchema, `{"type":"depth","fields":[{"key":"jobs","label":"Jobs waiting"}]}`)

		r := newRig(t, byTraceID)
		r.send(td)
		r.stop()
		var labelled []bool
		for _, file := range r.files() {
			labelled = append(labelled, bytes.Contains(r.text(file), []byte(`"Jobs waiting"`)))
		}
		assert.Equal(t, []bool{true, true, false}, labelled)
	})
}

func TestSpanTextReachesNoPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byTraceID)
		td := request("../../escape")
		td.ResourceSpans().At(0).Resource().Attributes().PutStr("service.name", `..\../up`)
		r.send(td)
		r.stop()
		const name = "spanmark-20000101T000000.000000Z-2e000000000000000000000000000000.json.gz"
		assert.Equal(t, []string{name}, r.files())
		assert.Equal(t, tracegen.Canonical(t, td), tracegen.Canonical(t, r.read(r.files()[0])...))
	})
}

func TestRedactedValuesAreLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.Redact = []string{"user.*"} })
		td := request("a")
		attrs := spantest.Spans(td)[0].Attributes()
		require.NoError(t, attrs.FromRaw(map[string]any{"user.email": "secret", "cart": "full"}))
		r.send(td)
		r.stop()
		got := tracegen.Canonical(t, r.read(r.files()[0])...)[0]
		assert.NotContains(t, got, "secret")
		assert.Contains(t, got, "full")
	})
}

func TestAFullProfileIsWrittenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.Rotation.MaxProfileMiB = 1 })
		for _, name := range []string{"a", "b", "c"} {
			r.send(bulky(name, 400))
		}
		r.expect("a b")
		assert.EqualValues(t, 1, r.metric("profiles_written", bySize))
	})
}

func smallMemory(c *Config) {
	c.GroupBy, c.MaxHeldMiB, c.Rotation.MaxProfileMiB = groupByTrace, 1, 1
}

func TestAtTheMemoryBoundTheOldestIsWrittenEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, smallMemory)
		for _, name := range []string{"a", "b", "c"} {
			r.send(bulky(name, 400))
		}
		r.expect("a")
		r.send(bulky("d", 1100))
		r.expect("a", "b", "c")
		assert.EqualValues(t, 3, r.metric("profiles_written", byMemory))
		r.stop()
		r.expect("a", "b", "c", "d")
	})
}

func TestConcurrentSendersLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, smallMemory)
		var senders sync.WaitGroup
		for sender := range 4 {
			senders.Go(func() {
				for i := range 8 {
					assert.NoError(t, r.ConsumeTraces(t.Context(), bulky(fmt.Sprint(i, sender), 64)))
				}
			})
		}
		senders.Wait()
		r.stop()
		var spans []ptrace.Traces
		for _, file := range r.files() {
			spans = append(spans, r.read(file)...)
		}
		assert.Len(t, spantest.Spans(spans...), 32)
		assert.Len(t, tracegen.Canonical(t, spans...), 32)
	})
}

// breakFolder puts a file in the place of the exporter's folder.
func (r *rig) breakFolder() {
	require.NoError(r.t, os.Remove(r.dir))
	require.NoError(r.t, os.WriteFile(r.dir, nil, 0o600))
}

func TestWhileWritesFailItPushesBackAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, smallMemory)
		r.breakFolder()
		r.send(bulky("a", 400))
		r.send(bulky("b", 400))
		err := r.ConsumeTraces(t.Context(), bulky("c", 400))
		require.ErrorContains(t, err, "max_held_mib is reached, as profiles cannot be written")
		assert.False(t, consumererror.IsPermanent(err))
		assert.EqualValues(t, 1, r.metric("write_failures"))

		require.NoError(t, os.Remove(r.dir))
		pass(retryPause)
		r.send(bulky("c", 400))
		r.stop()
		r.expect("a", "b", "c")
		assert.EqualValues(t, 0, r.metric("spans_dropped"))
	})
}

func TestShutdownReportsWhatItCouldNotWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byTraceID)
		r.breakFolder()
		r.send(request("a1", "a2", "b1"))
		assert.ErrorContains(t, r.Shutdown(t.Context()), "3 spans were not written")
		assert.EqualValues(t, 3, r.metric("spans_dropped"))
		assert.EqualValues(t, 0, r.metric("spans_held"))
	})
}

func TestAnUnusableFolderStopsTheStart(t *testing.T) {
	cfg := defaultConfig().(*Config)
	cfg.Directory = filepath.Join("README.md", "profiles")
	e, err := NewFactory().CreateTraces(t.Context(), exportertest.NewNopSettings(typ), cfg)
	require.NoError(t, err)
	assert.ErrorContains(t, e.Start(t.Context(), componenttest.NewNopHost()), "directory: mkdir README.md")
	assert.NoError(t, e.Shutdown(t.Context()))
}

func TestRotationKeepsTheNewestFilesAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		keepThree := func(c *Config) { c.Directory, c.GroupBy, c.Rotation.MaxFiles = dir, groupByTrace, 3 }
		first := newRig(t, keepThree)
		first.send(request("z", "y"))
		first.stop()

		foreign := filepath.Join(dir, "spanmark-1-keep-me.json.gz")
		require.NoError(t, os.WriteFile(foreign, nil, 0o600))
		second := newRig(t, keepThree)
		second.send(request("x", "w"))
		second.stop()
		require.NoError(t, os.Remove(foreign), "rotation must leave other files alone")
		second.expect("y", "x", "w")
		assert.EqualValues(t, 1, second.metric("profiles_deleted"))
	})
}

func TestRotationBoundsTheSizeOnDiskButKeepsTheNewest(t *testing.T) {
	f := newFolder(t.TempDir(), RotationConfig{MaxTotalMiB: 1})
	for _, step := range []struct{ kib, wantFiles int }{{512, 1}, {512, 2}, {1, 2}, {511, 3}, {2000, 1}} {
		path, err := f.write(pcommon.TraceID{}, func(w io.Writer) error {
			_, err := w.Write(make([]byte, step.kib<<10))
			return err
		})
		require.NoError(t, err)
		_, err = f.rotate()
		require.NoError(t, err)
		entries, err := os.ReadDir(f.path)
		require.NoError(t, err)
		assert.Len(t, entries, step.wantFiles, "after %d KiB", step.kib)
		assert.FileExists(t, path)
	}
}

func TestSkewCorrectionCanBeTurnedOff(t *testing.T) {
	for _, off := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(cfg *Config) { cfg.NoSkewCorrection = off })
			r.send(tracegen.Table("1 0 web@north client 0 100 call\n2 1 db@south server 510 590 query"))
			r.stop()
			assert.Equal(t, !off, bytes.Contains(r.text(r.files()[0]), []byte("shifted by -500ms")))
		})
	}
}
