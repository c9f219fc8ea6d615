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

// An omission counts some placements that were left out, and has the greatest weight among them.
type omission struct{ count, longest int64 }

func (o *omission) add(at placement) {
	o.count++
	o.longest = max(o.longest, at.weight)
}

// omissions counts placements all together, and for each request by its root.
type omissions struct {
	all       omission
	byRequest map[*span]omission
}

func (o *omissions) add(placements ...placement) {
	if o.byRequest == nil {
		o.byRequest = map[*span]omission{}
	}
	for _, at := range placements {
		o.all.add(at)
		if at.span != nil {
			ofRequest := o.byRequest[at.span.root]
			ofRequest.add(at)
			o.byRequest[at.span.root] = ofRequest
		}
	}
}

const (
	keyOmittedCount   = "go.omitted.count"
	keyOmittedLongest = "go.omitted.longest"
)

var omissionSchema = &marker.Schema{Type: "go.omitted", Fields: []marker.Field{
	{Key: keyOmittedCount, Label: "Markers left out", Format: marker.FormatInteger, InLabel: true},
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

// tellOfOmissions says what the reading has lost: on the runtime's track, in each request that lacks
// any, and to the error handler. The track's count includes those that are withheld from a snapshot.
func (r *reading) tellOfOmissions(withheld omission) {
	lost := r.lost.all
	all := omission{lost.count + withheld.count, max(lost.longest, withheld.longest)}
	if all.count == 0 {
		return
	}
	onTrack := all.marker("pauses and assists left out", marker.Thread{Name: runtimeTrackName})
	markers := []snapshothook.Marker{r.finish(placement{marker: onTrack, start: r.until})}
	for root, ofRequest := range r.lost.byRequest {
		inRequest := ofRequest.marker("waits left out", inside.Thread(root.Goroutine))
		markers = append(markers, r.finish(placement{marker: inRequest, span: root, start: root.start}))
	}
	r.host.Write(markers)

	if lost.count > 0 {
		r.omissionReports.Do(func() {
			// The handler may take a snapshot.
			go otel.Handle(fmt.Errorf("spanmark: traces lack %d waits and pauses of up to %v, "+
				"since too many came at once; see WithMaxIntervals", lost.count, time.Duration(lost.longest)))
		})
	}
}
