package goruntime

import (
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// An omission counts some placements that a reading has left out, even if a later one adds them. It has
// the greatest weight among them.
type omission struct{ count, longest int64 }

func (o *omission) add(at placement) {
	o.count++
	o.longest = max(o.longest, at.weight)
}

// requestCounts counts placements for each request, by its root.
type requestCounts map[*span]omission

func (t requestCounts) add(at placement) {
	ofRequest := t[at.span.root]
	ofRequest.add(at)
	t[at.span.root] = ofRequest
}

// omissions counts what a plan leaves out. The count of all has nothing that an earlier reading has counted.
type omissions struct {
	all       omission
	byRequest requestCounts
}

func (o *omissions) add(placements ...placement) {
	if o.byRequest == nil {
		o.byRequest = requestCounts{}
	}
	for _, at := range placements {
		if !at.isRepeated() {
			o.all.add(at)
		}
		if at.span != nil {
			o.byRequest.add(at)
		}
	}
}

const (
	keyOmittedCount   = "go.omitted.count"
	keyOmittedLongest = "go.omitted.longest"
)

var omissionSchema = &marker.Schema{Type: "go.omitted", Fields: []marker.Field{
	{Key: keyOmittedCount, Label: "Markers", Format: marker.FormatInteger, InLabel: true},
	{Key: keyOmittedLongest, Label: "Longest", Format: marker.FormatDuration},
}}

func (o *omission) marker(name string, thread marker.Thread) *marker.Marker {
	return &marker.Marker{
		Name: name, Category: "GC", Schema: omissionSchema, Thread: thread,
		Fields: []attribute.KeyValue{
			attribute.Int64(keyOmittedCount, o.count), attribute.Int64(keyOmittedLongest, o.longest),
		},
	}
}

// tellOfOmissions tells the error handler, and returns a marker for the runtime's track and one for
// each request that lacks any.
func (r *reading) tellOfOmissions(omitted omissions) []snapshothook.Marker {
	all := omitted.all
	if all.count == 0 {
		return nil
	}
	r.omissionReports.Do(func() {
		// The handler may take a snapshot.
		go otel.Handle(fmt.Errorf("spanmark: %d waits and pauses of up to %v are left out, "+
			"since too many came at once; see WithMaxIntervals", all.count, time.Duration(all.longest)))
	})
	onTrack := all.marker("pauses and assists left out", marker.Thread{Name: runtimeTrackName})
	markers := []snapshothook.Marker{r.finish(placement{marker: onTrack, start: r.until})}
	for root, ofRequest := range omitted.byRequest {
		if root.reading == r {
			markers = append(markers, r.noteIn(root, "waits left out", ofRequest))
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

func (r *reading) noteIn(request *span, name string, counted omission) snapshothook.Marker {
	m := counted.marker(name, inside.Thread(request.Goroutine))
	return r.finish(placement{marker: m, span: request, start: request.start})
}
