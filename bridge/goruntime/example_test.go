package goruntime_test

import (
	"io"
	"log"
	"net/http"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/goruntime"
)

func Example() {
	rec, err := bridge.New()
	if err != nil {
		log.Fatal(err)
	}
	defer goruntime.Start(rec).Stop()

	// The spans of snapshots, hangs and kept traces now have their waits and pauses.
	if err := rec.Snapshot(io.Discard); err != nil {
		log.Print(err)
	}
}

func ExampleMonitor_ShareProfiler() {
	rec, err := bridge.New()
	if err != nil {
		log.Fatal(err)
	}
	monitor := goruntime.Start(rec, goruntime.WithCPUSamples())
	defer monitor.Stop()
	log.Print(http.ListenAndServe("localhost:6060", monitor.ShareProfiler(http.DefaultServeMux)))
}
