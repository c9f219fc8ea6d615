package goruntime

import (
	"fmt"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// requestCounts counts placements for each request, by its root.
type requestCounts map[*span]inside.Omission

func (t requestCounts) add(at placement) {
	ofRequest := t[at.span.root]
	ofRequest.Add(at.weight)
	t[at.span.root] = ofRequest
}

// omissions counts what a plan leaves out, even if a later reading adds it. The count of all has nothing
// that an earlier reading has counted.
type omissions struct {
	all       inside.Omission
	byRequest requestCounts
}

func (o *omissions) add(placements ...placement) {
	if o.byRequest == nil {
		o.byRequest = requestCounts{}
	}
	for _, at := range placements {
		if !at.isRepeated() {
			o.all.Add(at.weight)
		}
		if at.span != nil {
			o.byRequest.add(at)
		}
	}
}

func (s *source) reportOmission(o inside.Omission) {
	if o.Count == 0 {
		return
	}
	s.omissionReports.Do(func() {
		// The handler may take a snapshot.
		go otel.Handle(fmt.Errorf("spanmark: %d waits and pauses of up to %v are left out, "+
			"since too many came at once; see WithMaxIntervals", o.Count, time.Duration(o.Longest)))
	})
}

// tellOfOmissions tells the error handler, and returns a marker for the runtime's track and one for
// each request that lacks any.
func (r *reading) tellOfOmissions(omitted omissions) []snapshothook.Marker {
	all := omitted.all
	if all.Count == 0 {
		return nil
	}
	r.reportOmission(all)
	onTrack := all.Marker("pauses and assists left out", marker.Thread{Name: runtimeTrackName})
	markers := []snapshothook.Marker{r.finish(placement{marker: onTrack, start: r.until})}
	for root, ofRequest := range omitted.byRequest {
		if root.reading == r {
			markers = append(markers, r.noteIn(root, inside.NameLeftOut, ofRequest))
		}
	}
	return markers
}

// tellOfRepeats returns a marker for each request that gets some of what it was told that it lacks.
func (r *reading) tellOfRepeats(written []placement) (markers []snapshothook.Marker) {
	added := requestCounts{}
	for _, at := range written {
		if at.isRepeated() {
			added.add(at)
		}
	}
	for root, ofRequest := range added {
		markers = append(markers, r.noteIn(root, "waits added later", ofRequest))
	}
	return markers
}

func (r *reading) noteIn(request *span, name string, counted inside.Omission) snapshothook.Marker {
	m := counted.Marker(name, inside.Thread(request.Goroutine))
	return r.finish(placement{marker: m, span: request, start: request.start})
}
