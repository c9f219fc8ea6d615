//go:generate mdatagen metadata.yaml

// Package recordingreceiver is the Collector receiver "recording". It watches
// folders for the files that the spanmark command reads, and sends their spans.
// As a sidecar it sends what a crashed process left in its recording.
//
// One goroutine does all the work. It scans the folders, reads each file that
// has stopped changing, and after every batch that the pipeline accepts notes
// how far it has come. A batch that is not accepted stays owed, and its file gets
// another turn later. Shutdown makes a last pass.
package recordingreceiver
