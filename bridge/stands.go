package bridge

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// stands says where the goroutines of open spans and intervals stood at a Unix time.
type stands struct {
	all []traceback.Stand
	at  int64
}

// takeStands stops the program to list its goroutines. A valid trace id narrows the result.
func (r *Recorder) takeStands(only trace.TraceID) stands {
	// What has begun by now, and is still open after the dump, was open in it.
	at := clock.Now().Unix()
	if r.config.hides(marker.KeyStack) {
		return stands{at: at}
	}
	dump := traceback.Take()
	wanted := map[int64]bool{}
	r.buffer.VisitOpen(func(payload []byte) {
		id, start := record.GoroutineOf(payload)
		_, traceID, _ := record.Describe(payload)
		if id != 0 && start <= at && (!only.IsValid() || traceID == only) {
			wanted[id] = true
		}
	})
	return stands{dump.Stands(wanted), at}
}

func (s stands) records() (records [][]byte) {
	for i := range s.all {
		records = append(records, record.Stacks(s.at, &s.all[i]))
	}
	return records
}

func (s stands) byGoroutine() map[int64]*traceback.Stand {
	byID := map[int64]*traceback.Stand{}
	for i := range s.all {
		for _, id := range s.all[i].IDs {
			byID[id] = &s.all[i]
		}
	}
	return byID
}
