//go:generate mdatagen metadata.yaml

// Package geckoexporter is the Collector exporter "gecko". It writes traces to
// a folder as profiles for the Firefox Profiler: one for each window of time,
// or one for each trace.
//
// Requests only add encoded spans to an open profile. One goroutine converts
// and writes the profiles that are complete, so a pipeline waits for the disk
// only when the exporter can hold no more.
package geckoexporter
