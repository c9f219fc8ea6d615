package recordingreceiver

import (
	"context"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componentstatus"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

func TestShutdownKeepsToItsContextThoughThePipelineDoesNot(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.setRefuse(func(int) error { time.Sleep(time.Hour); return nil })
		r.write("a", lines("a"))
		r.start()
		pass(time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		require.ErrorIs(t, r.receiver.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(t, time.Second+relay.Grace, time.Since(start))
		pass(time.Hour)
	})
}

func TestAFolderThatCannotBeListedIsARecoverableError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows says that a file is a folder that does not exist")
	}
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.Directories = []string{r.path("folder")}
		r.write("folder", "a file")
		r.start()
		r.expect()
		require.NoError(t, os.Remove(r.path("folder")))
		r.write("folder/a", lines("a"))
		r.expect("a")
		want := []componentstatus.Status{componentstatus.StatusRecoverableError, componentstatus.StatusOK}
		assert.Equal(t, want, r.statuses)
	})
}

func TestMetricsNameTheReceiver(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.write("a", lines("a"))
		r.start()
		assert.EqualValues(t, 1, r.metric("files_held", "recording"))
		r.expect("a")
		assert.EqualValues(t, 1, r.metric("files_read", "recording"))
	})
}
