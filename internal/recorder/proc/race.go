//go:build race

package proc

// Race says that the race detector is on.
const Race = true
