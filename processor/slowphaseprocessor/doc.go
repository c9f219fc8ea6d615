//go:generate mdatagen metadata.yaml

// Package slowphaseprocessor is the Collector processor "slow_phase". It holds
// spans until their trace seems whole, and marks each that ran over its budget
// with the phase to blame.
//
// A request is encoded and cut into parts by trace, so that what is held is
// small and of known size. Each tenant has a hold of such parts, and a goroutine
// that takes the traces that are due, judges them, and sends them on.
package slowphaseprocessor
