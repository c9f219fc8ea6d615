package otlpgrpc_test

import (
	"testing"

	"github.com/spanmark/spanmark/exporter/otlpgrpc"
	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// A later release of the official client may fail this. The recorder then still works.
func TestTheShortcutsIntoThisReleaseOfTheClientHold(t *testing.T) {
	if got := otlpgrpc.NewClient().(*upload.Client).Abilities; !got.TakesBytes || !got.IsUnderstood {
		t.Errorf("got %+v", got)
	}
}
