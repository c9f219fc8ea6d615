//go:build !purego && (amd64 || arm64)

package proc

import "testing"

func TestGoroutineFallsBackWhenTheOffsetIsUnknown(t *testing.T) {
	found, want := idOffset, Goroutine()
	idOffset = 0
	got := Goroutine()
	idOffset = found
	if found == 0 || got != want {
		t.Errorf("the offset is %d; without it the id is %d, and with it %d", found, got, want)
	}
}
