package geckofile_test

import (
	"testing"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

// Stored profiles hold these numbers.
func TestSlotsKeepTheirNumbers(t *testing.T) {
	if geckofile.SlotPlain != 0 || geckofile.SlotLiteral != 1 {
		t.Errorf("the slots of rows are %d and %d, want 0 and 1", geckofile.SlotPlain, geckofile.SlotLiteral)
	}
	for _, tc := range []struct {
		slot   geckofile.Slot
		index  int
		double bool
	}{{2, 0, false}, {3, 0, true}, {4, 1, false}, {23, 10, true}} {
		if got := geckofile.FieldSlot(tc.index, tc.double); got != tc.slot {
			t.Errorf("%+v: got slot %d", tc, got)
		}
		if index, double := tc.slot.Field(); index != tc.index || double != tc.double {
			t.Errorf("%+v: got field %d, %v", tc, index, double)
		}
	}
}
