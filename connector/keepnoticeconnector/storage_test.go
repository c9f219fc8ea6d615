package keepnoticeconnector

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/testkit/storetest"
)

func refuse() error { return errors.New("the broker is down") }

// passedOnFrom starts a connector on a store, and returns the traces that it then makes known.
func passedOnFrom(t *testing.T, store *storetest.Store) (traces []int) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		require.NoError(t, r.connector.restore(t.Context(), store))
		synctest.Wait()
		traces = r.noticed()
		assert.Zero(t, store.Size())
	})
	return traces
}

func TestAKillLosesNoNoticeWhileThePipelineIsHeldUp(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		store := storetest.New()
		var killed *storetest.Store
		withRig(t, 2, func(t *testing.T, r *rig) {
			require.NoError(t, r.connector.restore(t.Context(), store))
			r.sendKept(9)
			release := make(chan error)
			r.answerWith(refuse)
			if hangs {
				r.answerWith(func() error { return <-release })
			}
			r.timeKept(1)
			r.sendKept(2, 3)
			r.sendKept(4)
			killed = store.Copy()

			r.answerWith(nil)
			close(release)
			time.Sleep(2 * time.Second)
			assert.Equal(t, []int{9, 1, 3, 4}, r.noticed())
			assert.Zero(t, store.Size())
		})
		withRig(t, 2, func(t *testing.T, r *rig) {
			require.NoError(t, r.connector.restore(t.Context(), killed))
			synctest.Wait()
			r.sendKept(3, 5)
			assert.Equal(t, []int{1, 3, 4, 5}, r.noticed(), "2 gave way to max_waiting, and 3 is known")
		})
	}
}

func TestAStoredNoticeIsTheSameAfterARestart(t *testing.T) {
	store := storetest.New()
	var made time.Time
	withRig(t, 10, func(t *testing.T, r *rig) {
		require.NoError(t, r.connector.restore(t.Context(), store))
		r.answerWith(refuse)
		time.Sleep(time.Minute)
		made = time.Now()
		r.sendKept(1)
		require.NoError(t, r.connector.Shutdown(t.Context()))
		assert.Zero(t, r.count("lost"))
	})
	withRig(t, 10, func(t *testing.T, r *rig) {
		require.NoError(t, r.connector.restore(t.Context(), store))
		synctest.Wait()
		entries, _ := noticelog.Decode(r.AllLogs()[0])
		require.Len(t, entries, 1)
		assert.Equal(t, "slow", entries[0].Reason.String())
		assert.Equal(t, int64(7), entries[0].Time)
		assert.True(t, made.Equal(entries[0].Made))
	})
}

func TestNoticesAreStoredOnceTheStorageWorksAgain(t *testing.T) {
	store := storetest.New()
	var killed *storetest.Store
	withRig(t, 10, func(t *testing.T, r *rig) {
		require.NoError(t, r.connector.restore(t.Context(), store))
		store.Fail(errors.New("the disk is full"))
		r.sendKept(9)
		require.NoError(t, r.status(), "a pipeline that keeps up needs no storage")
		r.answerWith(refuse)
		r.sendKept(1)
		require.ErrorContains(t, r.status(), "the disk is full")
		store.Fail(nil)
		time.Sleep(2 * time.Second)
		killed = store.Copy()
	})
	assert.Equal(t, []int{1}, passedOnFrom(t, killed))
}

func TestAFailedWriteLeavesNoBadStatusOnceThePipelineHasTheNotice(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		store := storetest.New()
		require.NoError(t, r.connector.restore(t.Context(), store))
		store.Fail(errors.New("the disk is full"))
		r.answerWith(refuse)
		r.sendKept(1)
		r.answerWith(nil)
		time.Sleep(3 * time.Second)
		assert.Equal(t, []int{1}, r.noticed())
		assert.NoError(t, r.status())
	})
}
