package recordingreceiver

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each stored file says that the spans a and b were taken, and one of them refused.
func storedProgressOf(t *testing.T, version int) []byte {
	data, err := os.ReadFile(fmt.Sprintf("testdata/progress-v%d.json", version))
	require.NoError(t, err)
	return data
}

func TestProgressOfEveryVersionIsResumed(t *testing.T) {
	for version := 1; version <= storedVersion; version++ {
		inRig(t, func(t *testing.T, r *rig) {
			r.cfg.DeleteAfterSend = true
			r.write("grown", lines("a", "b", "c"))
			r.storage.values[r.path("grown")] = storedProgressOf(t, version)
			r.start()
			r.expect("c")
			assert.FileExists(t, r.path("grown"), "a file with a refused span must stay")
		})
	}
}

func TestTheOwedSpansOfVersion2AreSent(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.write("grown", lines("a", "b", "c"))
		owing := strings.Replace(string(storedProgressOf(t, 2)), `"dropped":1`, `"owed":[{"from":1,"to":2}]`, 1)
		r.storage.values[r.path("grown")] = []byte(owing)
		r.start()
		r.expect("b", "c")
	})
}

func TestVersion1ConfirmsNothingAndAFileThatItDroppedWholeIsSent(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.DeleteAfterSend = true
		for name, dropped := range map[string]string{"1-taken": `"dropped":0`, "2-dropped": `"dropped":2`} {
			r.write(name, lines("a", "b"))
			stored := strings.Replace(string(storedProgressOf(t, 1)), `"dropped":1`, dropped, 1)
			r.storage.values[r.path(name)] = []byte(stored)
		}
		r.start()
		r.expect("a", "b")
		assert.FileExists(t, r.path("1-taken"))
		assert.NoFileExists(t, r.path("2-dropped"))
	})
}

func TestProgressOfALaterReleaseIsNamedAndLosesNothing(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.write("grown", lines("a", "b", "c"))
		future := strings.Replace(string(storedProgressOf(t, 1)), `"version":1`, `"version":99`, 1)
		r.storage.values[r.path("grown")] = []byte(future)
		r.start()
		r.expect("a", "b", "c")
		assert.Contains(t, strings.Join(r.warnings(), "\n"), "has version 99")
	})
}
