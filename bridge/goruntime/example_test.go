package goruntime_test

import (
	"io"
	"log"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/goruntime"
)

func Example() {
	rec, err := bridge.New()
	if err != nil {
		log.Fatal(err)
	}
	defer goruntime.Start(rec).Stop()

	// Snapshots now have the runtime's pauses and assists.
	if err := rec.Snapshot(io.Discard); err != nil {
		log.Print(err)
	}
}
