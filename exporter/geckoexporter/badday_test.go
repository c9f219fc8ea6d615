package geckoexporter

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/spanmark/spanmark/exporter/geckoexporter/internal/metadatatest"
	"github.com/spanmark/spanmark/internal/testkit/storetest"
)

func TestWithBestEffortNoRequestFailsOrWaitsAndTheLossIsCountedAndShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(cfg *Config) { smallMemory(cfg); cfg.BestEffort = true })
		r.breakFolder()
		began := time.Now()
		for _, name := range []string{"a", "b", "c", "d"} {
			r.send(bulky(name, 400))
		}
		assert.Zero(t, time.Since(began))
		assert.EqualValues(t, 2, r.metric("spans_dropped"))
		assert.Equal(t, componentstatus.StatusRecoverableError, r.reported()[len(r.reported())-1])

		require.NoError(t, os.Remove(r.dir))
		pass(retryPause)
		assert.Equal(t, componentstatus.StatusOK, r.reported()[len(r.reported())-1])
		r.stop()
		r.expect("a", "b")
	})
}

func TestWithBestEffortAnUnusableFolderFailsNeitherStartNorShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		r := newRig(t, func(cfg *Config) { cfg.Directory, cfg.BestEffort = file, true })
		assert.Equal(t, []componentstatus.Status{componentstatus.StatusRecoverableError}, r.reported())
		r.send(request("a"))
		r.stop()
		assert.EqualValues(t, 1, r.metric("spans_dropped"))
	})
}

func TestARequestThatComesAgainIsInTheProfilesOnce(t *testing.T) {
	for _, grouping := range []func(*Config){byWindow, byTraceID} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, grouping)
			r.send(request("a1", "a2"))
			pass(time.Hour)
			r.send(request("a1", "a2"))
			r.stop()
			r.expect("a1 a2")
		})
	}
}

// storedRig returns a rig that writes a profile for each trace to dir, and keeps its spans in a store.
func storedRig(t *testing.T, dir string, store *storetest.Store) *rig {
	cfg := defaultConfig().(*Config)
	cfg.Directory, cfg.GroupBy = dir, groupByTrace
	r := &rig{t: t, dir: dir, telemetry: componenttest.NewTelemetry()}
	set := metadatatest.NewSettings(r.telemetry)
	e, err := newExporter(set, cfg)
	require.NoError(t, err)
	require.NoError(t, e.restore(t.Context(), store))
	r.Traces, err = exporterhelper.NewTraces(t.Context(), set, cfg, e.consume,
		exporterhelper.WithStart(e.start), exporterhelper.WithShutdown(e.shutdown))
	require.NoError(t, err)
	require.NoError(t, r.Start(t.Context(), r))
	t.Cleanup(func() { assert.NoError(t, r.Shutdown(context.WithoutCancel(t.Context()))) })
	return r
}

func TestSpansThatWereNotYetWrittenOutlastAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storetest.New()
		killed := storedRig(t, t.TempDir(), store)
		killed.send(request("a1", "b1"))
		pass(6 * time.Second)
		killed.send(request("b2"))
		pass(6 * time.Second)
		killed.expect("a1")

		store = store.Copy()
		r := storedRig(t, t.TempDir(), store)
		r.send(request("b3"))
		r.stop()
		r.expect("b1 b2 b3")
		assert.Zero(t, store.Size())
	})
}

func TestStoredSpansThatShutdownCannotWriteWaitForTheNextRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storetest.New()
		first := storedRig(t, filepath.Join(t.TempDir(), "profiles"), store)
		first.breakFolder()
		first.send(request("a"))
		first.stop()
		assert.Zero(t, first.metric("spans_dropped"))

		second := storedRig(t, t.TempDir(), store)
		second.stop()
		second.expect("a")
	})
}
