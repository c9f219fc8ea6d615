package recordingreceiver

import (
	"context"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// timeStop returns how long shutdown takes, by the clock of the bubble.
func (r *rig) timeStop() time.Duration {
	start := time.Now()
	r.stop()
	return time.Since(start)
}

// leaveLiveRecording returns the lock that stands for the recording's process.
func (r *rig) leaveLiveRecording(names ...string) *flock.Flock {
	r.leaveRecording(names...)
	paths, err := rundir.Runs(r.dir)
	require.NoError(r.t, err)
	lock := flock.New(paths[0])
	require.NoError(r.t, lock.Lock())
	r.t.Cleanup(func() { assert.NoError(r.t, lock.Unlock()) })
	return lock
}

func TestTheLastPassSendsARecordingThatHasNotSettled(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.DeleteAfterSend = true
		r.start()
		r.leaveRecording("a")
		assert.Zero(t, r.timeStop())
		r.expect("a")
		assert.Equal(t, 1, r.filesLeft(), "its process may yet add a crash report")

		r.start()
		r.expect("a")
		assert.Zero(t, r.filesLeft())
	})
}

func TestTheLastPassWaitsHalfItsTimeForAProgramToEnd(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		lock := r.leaveLiveRecording("a")
		r.start()
		assert.Equal(t, r.cfg.ShutdownTimeout/2, r.timeStop())
		r.expect()

		r.start()
		time.AfterFunc(2*time.Second, func() { assert.NoError(t, lock.Unlock()) })
		assert.LessOrEqual(t, r.timeStop(), 2*time.Second+lastPassPause)
		r.expect("a")
	})
}

func TestTheLastPassLetsOtherFilesSettleIfThereIsTime(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.start()
		r.write("a", lines("a"))
		assert.Equal(t, r.cfg.Settle, r.timeStop())
		r.expect("a")

		r.cfg.Settle = time.Minute
		r.start()
		r.write("b", lines("b"))
		assert.Zero(t, r.timeStop())
		r.expect("a")
	})
}

func TestTheLastPassIsBoundedAndLosesNothing(t *testing.T) {
	for name, answer := range map[string]func(context.Context, ptrace.Traces) error{
		"the backend is down": func(context.Context, ptrace.Traces) error { return errBackendDown },
		"the backend hangs": func(ctx context.Context, _ ptrace.Traces) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachKindOfFile(t, []string{"a"}, func(t *testing.T, r *rig) {
				r.setAnswer(answer)
				r.start()
				assert.Equal(t, r.cfg.ShutdownTimeout, r.timeStop())
				assert.Equal(t, 1, r.logs.FilterMessage("Stopping before a file was sent").Len())

				r.setAnswer(nil)
				r.start()
				r.expect("a")
			})
		})
	}
}

func TestTheLastPassGetsPastAFileThatFails(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.setAnswer(refusing("poison", errBackendDown))
		r.write("old", lines("poison"))
		r.start()
		pass(r.cfg.Settle + time.Second)
		r.leaveRecording("a")
		r.stop()
		r.expect("a")
	})
}
