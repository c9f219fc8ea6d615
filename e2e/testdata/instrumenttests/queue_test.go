package queue

import (
	"testing"
	"testing/synctest"
)

func helper(*testing.T) {}

func TestEndsWell(t *testing.T) {
	helper(t)
	helper(nil)
	helper(new(testing.T))
	var ended *testing.T
	t.Run("with/slash", func(t *testing.T) {
		ended = t
		Work()
	})
	helper(ended)
	synctest.Test(t, helper)
}

func TestEndsAfterRecovering(t *testing.T) {
	defer func() { t.Fatal(recover()) }()
	panic("recovered")
}

// TestWaitsForItsTurn does not get it while TestHangs runs.
func TestWaitsForItsTurn(t *testing.T) {
	Work()
	t.Parallel()
}

func TestHangs(t *testing.T) {
	t.Run("in parallel", func(t *testing.T) {
		t.Parallel()
		Drain()
	})
	t.Run("in a cleanup", func(t *testing.T) {
		Work()
		t.Parallel()
		t.Cleanup(Drain)
	})
}
