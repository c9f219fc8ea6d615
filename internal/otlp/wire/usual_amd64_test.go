//go:build !purego

package wire

import "testing"

// Were this to fail with a new release of the API, spans would be right, but slower.
func TestTheLayoutOfAnAttributeIsKnown(t *testing.T) {
	if !isLayoutKnown {
		t.Error("attribute.KeyValue no longer lies in memory as keyValue does")
	}
}
