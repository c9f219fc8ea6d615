package recordingreceiver

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// inRig runs a test in a synctest bubble, with a rig that is not yet started.
func inRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t)) })
}

func TestFilesAreSentOnceOldestFirst(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.Exclude = []string{"*.log", "old"}
		r.write("a.jsonl", lines("second"))
		r.write("deep/er/z", lines("first"))
		require.NoError(t, os.Chtimes(r.path("deep/er/z"), time.Time{}, time.Unix(1, 0)))
		for _, name := range []string{".hidden", ".git/x", "app.log", "old/x"} {
			r.write(name, lines("excluded"))
		}
		r.write("empty", "")
		r.start()
		r.expect("first", "second")
		r.write("b.jsonl", lines("third"))
		r.expect("first", "second", "third")
		assert.Empty(t, r.warnings())
		assert.EqualValues(t, 3, r.metric("files_read", "sent"))
	})
}

func TestAFolderMayAppearLater(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.Directories = []string{r.path("later")}
		r.start()
		r.expect()
		r.write("later/a", lines("a"))
		r.expect("a")
		assert.Len(t, r.warnings(), 1)
		assert.Empty(t, r.statuses)
	})
}

func TestAFileStillBeingWrittenIsWaitedFor(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.start()
		for piece := range slices.Chunk([]byte(lines("a", "b")), 50) {
			r.write("slow", string(piece))
			pass(r.cfg.Settle - 2*r.cfg.PollInterval)
			require.Zero(t, r.metric("files_read"))
			require.EqualValues(t, 1, r.metric("files_held", "settling"))
		}
		r.expect("a", "b")
		assert.Empty(t, r.warnings())
		assert.Zero(t, r.metric("files_held"))
	})
}

func TestOfAFileThatGrewOnlyTheNewSpansAreSent(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.write("log", lines("a")+lines("b")[:70])
		r.start()
		r.expect("a")
		require.Len(t, r.warnings(), 1)
		assert.Contains(t, r.warnings()[0], "damaged")
		assert.Contains(t, r.warnings()[0], "byte ")
		assert.EqualValues(t, 1, r.metric("files_read", "damaged"))

		r.write("log", lines("b")[70:])
		r.expect("a", "b")
		r.stop()
		r.write("log", lines("c"))
		r.start()
		r.expect("a", "b", "c")
	})
}

func TestAReplacedFileIsSentWhole(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.write("out", lines("a", "b"))
		r.start()
		r.expect("a", "b")
		require.NoError(t, os.WriteFile(r.path("out"), []byte(lines("a", "c", "d")), 0o600))
		r.expect("a", "b", "a", "c", "d")
		require.NoError(t, os.WriteFile(r.path("out"), []byte(lines("e")), 0o600))
		r.expect("a", "b", "a", "c", "d", "e")
	})
}

func TestARotatedFileIsNotSentAgain(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.start()
		var want []string
		for _, name := range []string{"a", "b", "c"} {
			// As logrotate does: each name passes to the next younger file.
			_ = os.Rename(r.path("out.1"), r.path("out.2"))
			_ = os.Rename(r.path("out"), r.path("out.1"))
			r.write("out", lines(name))
			want = append(want, name)
			r.expect(want...)
		}
		require.FileExists(t, r.path("out.2"))
		r.restart()
		r.expect(want...)
	})
}

func TestABadFileIsLoggedOnceAndStopsNoOthers(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.Limits.MaxBytes = 500
		r.write("1-notes.txt", "dear diary")
		r.write("2-large", lines("b", "c", "d", "e"))
		r.write("3-good", lines("a"))
		r.start()
		r.expect("a")
		require.Len(t, r.warnings(), 2)
		assert.Regexp(t, "1-notes.txt.*not a format that spanmark reads", r.warnings()[0])
		assert.Regexp(t, "2-large.*max-bytes", r.warnings()[1])
		assert.EqualValues(t, 2, r.metric("files_read", "failed"))

		require.NoError(t, os.WriteFile(r.path("1-notes.txt"), []byte(lines("mended")), 0o600))
		r.expect("a", "mended")
		r.stop()
		r.cfg.Limits = defaultLimits()
		r.start()
		r.expect("a", "mended", "b", "c", "d", "e")
	})
}

var errBackendDown = errors.New("the backend is down")

func TestARefusedBatchIsOfferedAgain(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.setRefuse(func(int) error { return errBackendDown })
		r.write("a", lines("a"))
		r.start()
		pass(time.Hour)
		r.expect()
		r.setRefuse(nil)
		r.expect("a")
		assert.Zero(t, r.metric("spans_dropped"))
		assert.Len(t, r.warnings(), 1)
	})
}

func TestARestartResumesWithinAFile(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.MaxBatchBytes = 300
		want := strings.Split("abcdefghijklmnop", "")
		r.write("large", lines(want...))
		r.setRefuse(func(accepted int) error {
			if accepted > 0 {
				return errBackendDown
			}
			return nil
		})
		r.start()
		first := len(r.settled())
		require.True(t, 0 < first && first < len(want),
			"the file must take several batches, but the first has %d spans", first)

		r.stop()
		r.setRefuse(nil)
		r.cfg.MaxBatchBytes = 700 // Progress does not rest on where batches end.
		r.start()
		r.expect(want...)
		r.restart()
		r.expect(want...)
	})
}

func TestWithoutStorageARestartSendsAllAgainWithTheSameIDs(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.Storage = nil
		r.write("markers", line("open", `{"key":"marker.phase","value":{"stringValue":"start"}}`))
		r.start()
		first := r.settled()
		require.NotEmpty(t, first)
		assert.EqualValues(t, 1, r.metric("spans_unfinished"))
		r.restart()
		again := r.settled()[len(first):]
		require.Len(t, again, len(first))
		for i, s := range again {
			assert.Equal(t, first[i].TraceID(), s.TraceID())
			assert.Equal(t, first[i].SpanID(), s.SpanID())
		}
	})
}

func TestStorageForgetsDeletedFiles(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"a", "b", "c"} {
			r.write(name, lines(name))
		}
		r.start()
		r.expect("a", "b", "c")
		require.NoError(t, os.Remove(r.path("a")))
		r.settled()
		r.stop()
		assert.Len(t, r.storage.values, 2)
		require.NoError(t, os.Remove(r.path("b")))
		r.start()
		r.stop()
		assert.Equal(t, []string{r.path("c")}, slices.Collect(maps.Keys(r.storage.values)))
	})
}

func TestOnlyAFileThatWasSentWholeIsDeleted(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.DeleteAfterSend = true
		r.write("1-whole", lines("a"))
		r.write("2-damaged", lines("b")+`{"resourceSpans":[{`)
		r.write("3-refused", lines("c"))
		r.write("4-unknown", "dear diary")
		r.write("5-logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"hello"}}]}]}]}`)
		r.setRefuse(func(accepted int) error {
			if accepted == 2 {
				return consumererror.NewPermanent(errors.New("too large"))
			}
			return nil
		})
		r.start()
		r.expect("a", "b")
		assert.EqualValues(t, 1, r.metric("spans_dropped"))
		assert.NoFileExists(t, r.path("1-whole"))
		for _, name := range []string{"2-damaged", "3-refused", "4-unknown", "5-logs"} {
			assert.FileExists(t, r.path(name))
		}
	})
}

func TestRulesApplyToMarkers(t *testing.T) {
	cfg, err := loadConfig(t, "rules")
	require.NoError(t, err)
	inRig(t, func(t *testing.T, r *rig) {
		const interval = `{"key":"marker.phase","value":{"stringValue":"interval"}}`
		r.cfg.Rules = cfg.Rules
		r.write("markers", line("polling", interval)+line("work", interval))
		r.start()
		spans := r.settled()
		assert.Len(t, spantest.Named(spans, "work"), 1)
		assert.Empty(t, spantest.Named(spans, "polling"))
	})
}

func TestARecordingIsLeftAloneWhileItsLockIsHeld(t *testing.T) {
	rec, err := bridge.New()
	require.NoError(t, err)
	rec.TracerProvider().Tracer("shop").Start(t.Context(), "hung")
	var snapshot strings.Builder
	require.NoError(t, rec.Snapshot(&snapshot))
	require.NoError(t, rec.Shutdown(t.Context()))

	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.DeleteAfterSend = true
		r.write("run.spanmark", snapshot.String())
		lock := flock.New(r.path("run.spanmark"))
		require.NoError(t, lock.Lock())
		r.start()
		r.expect()
		assert.EqualValues(t, 1, r.metric("files_held", "live"))

		require.NoError(t, lock.Unlock())
		r.expect("hung")
		assert.EqualValues(t, 1, r.metric("spans_unfinished"))
	})
}

func TestARecordingWithNothingLeftToSendIsNoFault(t *testing.T) {
	dir := t.TempDir()
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(1<<20),
		bridge.WithSpanExporter(tracetest.NewNoopExporter()))
	require.NoError(t, err)
	_, span := rec.TracerProvider().Tracer("shop").Start(t.Context(), "delivered")
	span.End()
	require.NoError(t, rec.Shutdown(t.Context()))

	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.Directories = []string{dir}
		r.start()
		r.expect()
		assert.Empty(t, r.warnings())
		assert.EqualValues(t, 1, r.metric("files_read", "sent"))
	})
}

func TestRealCapturesOfEachKindAreSent(t *testing.T) {
	for _, name := range []string{
		"otel/hotrod.otlp.jsonl.zst", "otel/hotrod.otlp.binpb", "otel/hotrod.jaeger-ui.json",
		"otel/hotrod-run2.stdouttrace.jsonl",
		"firefox/page-load.gecko-v34.json.gz", "jfr/jdk17-multichunk.jfr", "xray/fdr.xray", "gotrace/go126.trace",
	} {
		t.Run(name, func(t *testing.T) {
			capture := testenv.Shared(t, name)
			inRig(t, func(t *testing.T, r *rig) {
				require.NoError(t, os.Symlink(capture, r.path("capture")))
				r.start()
				sent := len(r.settled())
				assert.NotZero(t, sent)
				assert.Empty(t, r.warnings())

				// Resuming rests on a file giving the same spans in the same order.
				r.stop()
				progress, err := store{r.storage}.load(t.Context(), r.path("capture"))
				require.NoError(t, err)
				progress.Done = stamp{}
				require.NoError(t, store{r.storage}.save(t.Context(), r.path("capture"), progress))
				r.start()
				assert.Len(t, r.settled(), sent)
				assert.EqualValues(t, 1, r.metric("files_read", "sent"))
			})
		})
	}
}

func TestAMissingStorageExtensionStopsTheStart(t *testing.T) {
	cfg := defaultConfig().(*Config)
	cfg.Directories, cfg.Storage = []string{t.TempDir()}, &storageID
	r, err := NewFactory().CreateTraces(t.Context(), receivertest.NewNopSettings(typ), cfg, consumertest.NewNop())
	require.NoError(t, err)
	assert.ErrorContains(t, r.Start(t.Context(), componenttest.NewNopHost()),
		`storage: "memory_storage" is not a storage extension`)
	assert.NoError(t, r.Shutdown(t.Context()))
}
