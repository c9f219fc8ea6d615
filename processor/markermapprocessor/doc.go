//go:generate mdatagen metadata.yaml

// Package markermapprocessor is the Collector processor "marker_map". It
// consumes marker spans, and emits the spans and events that the mapper
// makes of them. Every other span passes at once.
//
// Each tenant has a [mapper.Stream], which requests add to, and an outbox.
// The tenant's goroutine flushes the one into the other, and sends the outbox on.
package markermapprocessor
