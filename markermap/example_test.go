package markermap_test

import (
	"fmt"
	"log"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/markermap"
)

func printSpans(td ptrace.Traces) {
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				fmt.Println(span.Name(), time.Duration(span.EndTimestamp()-span.StartTimestamp()))
				for _, event := range span.Events().All() {
					fmt.Println("  event:", event.Name())
				}
			}
		}
	}
}

func ExampleFile() {
	file := markermap.NewFile(markermap.FileOptions{}, func(td ptrace.Traces) error {
		printSpans(td)
		return nil
	})
	main := marker.Thread{ID: 1, Name: "main"}
	for _, m := range []marker.Marker{
		{Name: "frame", Phase: marker.Start, Start: 1_000_000, Thread: main},
		{Name: "layout", Phase: marker.Interval, Start: 2_000_000, End: 5_000_000, Thread: main},
		{Name: "cache miss", Phase: marker.Instant, Start: 3_000_000, Thread: main},
		{Name: "frame", Phase: marker.End, End: 9_000_000, Thread: main},
	} {
		if err := file.Add(&m); err != nil {
			log.Fatal(err)
		}
	}
	if err := file.Finish(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// main 8ms
	// frame 8ms
	// layout 3ms
	//   event: cache miss
}

func ExampleStream() {
	stream := markermap.NewStream(markermap.StreamOptions{Wait: time.Second}, printSpans)
	now := time.Now()

	// The end arrives before its start.
	stream.Add(&marker.Marker{Name: "job", Key: "17", Phase: marker.End, End: 8_000_000}, now)
	stream.Add(&marker.Marker{Name: "job", Key: "17", Phase: marker.Start, Start: 2_000_000}, now)

	stream.Flush(now.Add(time.Second))
	// Output: job 6ms
}

func ExampleParseRules() {
	rules, err := markermap.ParseRules([]byte(`
rules:
  - id: short reads
    match: {name: read, shorter_than: 1ms}
    drop: true
  - match: {name: read}
    name: "read {file}"
`))
	if err != nil {
		log.Fatal(err)
	}
	stream := markermap.NewStream(markermap.StreamOptions{Rules: rules}, printSpans)
	file := []attribute.KeyValue{attribute.String("file", "index.db")}
	stream.Add(&marker.Marker{Name: "read", Phase: marker.Interval, Start: 1_000, End: 2_000, Fields: file}, time.Now())
	stream.Add(
		&marker.Marker{Name: "read", Phase: marker.Interval, Start: 3_000, End: 4_003_000, Fields: file},
		time.Now(),
	)
	stream.Close()
	fmt.Printf("%+v\n", stream.Stats().Rules)
	// Output:
	// read index.db 4ms
	// [{ID:short reads Dropped:1 Redacted:0}]
}

func ExampleEncoder() {
	encoder := markermap.NewEncoder()
	encoder.Add(&marker.Marker{Name: "job", Key: "17", Async: true, Phase: marker.Start, Start: 2_000_000})
	encoder.Add(&marker.Marker{Name: "job", Key: "17", Async: true, Phase: marker.End, End: 8_000_000})
	batch := encoder.Take()

	// On the other side of OTLP:
	stream := markermap.NewStream(markermap.StreamOptions{}, printSpans)
	stream.AddTraces(batch, time.Now())
	stream.Close()
	// Output: job 6ms
}
