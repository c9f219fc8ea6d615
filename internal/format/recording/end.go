package recording

import (
	"fmt"
	"time"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
)

// EndOf says how the process of a run ended, given that it has. It returns "" if that was by
// Shutdown, or if the recording cannot tell.
func EndOf(run *replay.Run) string {
	when := time.Unix(0, run.Last).UTC().Format("at 2006-01-02 15:04:05.0 UTC")
	if run.Status.Flags&ring.Closed != 0 { // Then the file no longer learned the time.
		when = "after its Shutdown " + when
	}
	switch death := run.Death; {
	case death != nil && len(death.Stack) > 0:
		place := traceback.Place(traceback.OwnFrame(death.Stack))
		return fmt.Sprintf("the process crashed %s in %s: %v", when, place, death)
	case death != nil:
		return fmt.Sprintf("the process crashed %s: %v", when, death)
	case !run.Mapped || run.Version == 1 || run.Status.Time == 0 || run.Status.Flags&ring.Closed != 0:
		return ""
	}
	killed := fmt.Sprintf("the process was killed %s, or exited without Shutdown", when)
	if run.Crash == nil {
		return killed + ", or crashed without WithCrashReport"
	}
	return killed
}

// NoteEnd passes on what [EndOf] says.
func NoteEnd(run *replay.Run, warn func(format.Warning)) {
	if end := EndOf(run); end != "" {
		warn(format.Note(end))
	}
}
