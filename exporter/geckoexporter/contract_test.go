package geckoexporter

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer/consumererror"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestAfterShutdownARequestIsRefusedForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byWindow)
		r.stop()
		err := r.ConsumeTraces(t.Context(), request("a"))
		require.ErrorIs(t, err, errShutdown)
		assert.False(t, consumererror.IsPermanent(err))
	})
}

func TestARequestThatNestsTooDeepIsRefusedAndHarmsNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byWindow)
		assert.True(t, consumererror.IsPermanent(r.ConsumeTraces(t.Context(), tracegen.TooDeep(request("a")))))
		r.send(request("b"))
		pass(time.Minute)
		r.expect("b")
	})
}

func TestFailingWritesAreOneRecoverableError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, byTraceID)
		r.breakFolder()
		r.send(bulky("a", 10))
		pass(time.Hour)
		assert.InDelta(t, 11<<10, r.metric("held_size"), 1<<10)
		require.NoError(t, os.Remove(r.dir))
		r.send(request("b"))
		pass(time.Minute)
		r.expect("a", "b")
		assert.Zero(t, r.metric("held_size"))
		want := []componentstatus.Status{componentstatus.StatusRecoverableError, componentstatus.StatusOK}
		assert.Equal(t, want, r.reported())
	})
}

func TestWhatAKillLeftHalfWrittenIsDeletedOnceItIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "[a]")
		require.NoError(t, os.Mkdir(dir, 0o700))
		ages := map[string]time.Duration{
			".spanmark-OLD.tmp": time.Hour,
			".spanmark-NEW.tmp": time.Second,
			".other.tmp":        time.Hour,
		}
		for name, age := range ages {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
			require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
		}
		r := newRig(t, func(c *Config) { c.Directory = dir })
		pass(0)
		assert.Equal(t, []string{".other.tmp", ".spanmark-NEW.tmp"}, r.files())
		pass(11 * time.Minute)
		assert.Equal(t, []string{".other.tmp"}, r.files())
	})
}
