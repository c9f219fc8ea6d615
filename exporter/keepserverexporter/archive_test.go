package keepserverexporter

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/testkit/storetest"
)

// runOn returns a rig that has taken up a store, and where its status goes.
func runOn(t *testing.T, store *storetest.Store) (r *rig, status *error) {
	r, status = newRig(t, 10), new(error)
	r.status = relay.NewStatus(func(err error) { *status = err })
	require.NoError(t, r.restore(t.Context(), store))
	return r, status
}

func TestTheNextRunServesTheLastMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storetest.New()
		first, _ := runOn(t, store)
		first.add(1)
		time.Sleep(3 * time.Minute)
		first.add(2, 3)
		cursor := first.poll("").cursor
		time.Sleep(3 * time.Minute)

		store = store.Copy()
		second, _ := runOn(t, store)
		second.add(3, 4)
		assert.Equal(t, []int{2, 3, 4}, second.poll(cursor).traces)
		third, _ := runOn(t, store.Copy())
		assert.Equal(t, []int{2, 3, 4}, third.poll("").traces)
	})
}

func TestTheStoreHoldsLittleMoreThanTheBoard(t *testing.T) {
	store := storetest.New()
	r, _ := runOn(t, store)
	r.add(numbers(1, 10)...)
	full := store.Size()
	for n := 11; n < 1000; n += 3 {
		r.add(n, n+1, n+2)
	}
	assert.Less(t, store.Size(), 2*full)
	next, _ := runOn(t, store)
	assert.Equal(t, numbers(991, 1000), next.poll("").traces)
}

func TestNoticesAreServedWhileTheStoreFails(t *testing.T) {
	store := storetest.New()
	r, status := runOn(t, store)
	r.add(1)
	store.Fail(errors.New("the disk is full"))
	r.add(2)
	require.ErrorContains(t, *status, "the disk is full")
	store.Fail(nil)
	r.add(3)
	require.NoError(t, *status)
	assert.Equal(t, []int{1, 2, 3}, r.poll("").traces)
	next, _ := runOn(t, store)
	assert.Equal(t, []int{1, 3}, next.poll("").traces)
}

func TestADamagedBatchIsPassedOverAndALaterLayoutIsRefused(t *testing.T) {
	store := storetest.New()
	r, _ := runOn(t, store)
	r.add(1)
	r.add(2)
	require.NoError(t, store.Write(t.Context(), []journal.Change{{Key: "batch/0", Value: []byte("junk")}}))
	next, _ := runOn(t, store)
	assert.Equal(t, []int{2}, next.poll("").traces)

	require.NoError(t, store.Write(t.Context(), []journal.Change{{Key: "head", Value: []byte(`{"version": 2}`)}}))
	assert.ErrorContains(t, newRig(t, 10).restore(t.Context(), store), "layout 2")
}
